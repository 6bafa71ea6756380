#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "ir/tensor.h"

namespace difftest {

// A whole file in memory: mapped where that is possible, else read.
class FileContents {
 public:
  // Throws InputError with the path and the system's reason.
  explicit FileContents(const std::filesystem::path& path);

  std::string_view text() const { return {data_.get(), size_}; }

  // The tensor whose elements are `bytes`, a part of text(). It shares the file's memory where
  // alignment allows; writing to it never changes the file.
  Tensor TensorAt(std::string_view bytes, DType dtype, const Shape& shape) const;

 private:
  std::shared_ptr<char> data_;
  size_t size_ = 0;
};

// Copies `bytes`, which must be of the right length, into a new tensor.
Tensor TensorFromBytes(std::string_view bytes, DType dtype, const Shape& shape);

// Writes the pieces in order, making folders as needed. A failure leaves an older file whole.
void WriteFile(const std::filesystem::path& path, std::span<const std::string_view> pieces);
inline void WriteFile(const std::filesystem::path& path, std::string_view text) {
  WriteFile(path, std::span(&text, 1));
}

}  // namespace difftest
