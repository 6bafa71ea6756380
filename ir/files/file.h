#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "ir/tensor.h"

namespace difftest {

// False too where that cannot be told: reading the file reports whatever matters.
bool Exists(const std::filesystem::path& path);

// Whether it is standard input or the like, whatever lies behind that: such a file has no folder.
bool IsStream(const std::filesystem::path& path);

// A whole file, mapped into memory. What came through a pipe is kept, so it can be read again.
class FileContents {
 public:
  // Throws InputError with the path, and the system's reason or the limit that it is past.
  explicit FileContents(const std::filesystem::path& path);

  // The same for a text, which then is UTF-8 without a byte order mark.
  static FileContents OfText(const std::filesystem::path& path);

  std::string_view text() const { return {data_.get(), size_}; }

  // The tensor whose elements are `bytes`, a part of text(). It shares the file's memory where
  // alignment allows; writing to it never changes the file.
  Tensor TensorAt(std::string_view bytes, DType dtype, const Shape& shape) const;

 private:
  std::shared_ptr<char> data_;
  size_t size_ = 0;
};

// The file that `owner` names as `relative`, from `folder`. A model is data, so this throws
// InputError if that leads outside, by name or by a link. Only where the owner is itself a link,
// as in a download cache, may the file lie beside its target too.
std::filesystem::path FileInside(const std::filesystem::path& folder,
                                 const std::filesystem::path& relative,
                                 const std::filesystem::path& owner);

// Copies `bytes`, which must be of the right length, into a new tensor.
Tensor TensorFromBytes(std::string_view bytes, DType dtype, const Shape& shape);

// Makes the folder and those above it. Throws InputError if that fails, or if it is read-only.
void MakeWritableFolder(const std::filesystem::path& folder);

// Writes the pieces in order, making folders as needed. A failure leaves an older file whole.
void WriteFile(const std::filesystem::path& path, std::span<const std::string_view> pieces);
inline void WriteFile(const std::filesystem::path& path, std::string_view text) {
  WriteFile(path, std::span(&text, 1));
}

}  // namespace difftest
