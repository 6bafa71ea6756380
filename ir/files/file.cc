#include "ir/files/file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <string>
#include <system_error>

#include "ir/error.h"
#include "ir/format.h"

namespace difftest {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Closer>;

InputError SystemError(const fs::path& path, std::string_view action) {
  return {path.string(), Format("cannot {}: {}", action, std::generic_category().message(errno))};
}

bool WritePieces(const fs::path& path, std::span<const std::string_view> pieces) {
  const File file(std::fopen(path.c_str(), "wb"));
  const auto write = [&](std::string_view piece) {
    return std::fwrite(piece.data(), 1, piece.size(), file.get()) == piece.size();
  };
  return file && std::ranges::all_of(pieces, write) && std::fflush(file.get()) == 0;
}

}  // namespace

FileContents::FileContents(const fs::path& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) throw SystemError(path, "read");

  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    size_ = status.st_size;
    void* map = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(file.get()), 0);
    if (map == MAP_FAILED) throw SystemError(path, "read");
    data_ = {static_cast<char*>(map), [size = size_](char* start) { munmap(start, size); }};
    return;
  }
  const auto text = std::make_shared<std::string>();
  std::array<char, 1 << 16> chunk{};
  while (std::feof(file.get()) == 0) {
    text->append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw SystemError(path, "read");
  }
  data_ = {text, text->data()};
  size_ = text->size();
}

Tensor FileContents::TensorAt(std::string_view bytes, DType dtype, const Shape& shape) const {
  const auto offset = static_cast<size_t>(bytes.data() - data_.get());
  if (dtype == DType::kBool || offset % SizeOf(dtype) != 0) {
    return TensorFromBytes(bytes, dtype, shape);
  }
  return {dtype, shape, std::shared_ptr<void>(data_, data_.get() + offset)};
}

Tensor TensorFromBytes(std::string_view bytes, DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  if (dtype == DType::kBool) {
    // A bool that is neither 0 nor 1 is undefined behaviour.
    std::ranges::transform(bytes, tensor.data<bool>(), [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(bytes, tensor.data<char>());
  }
  return tensor;
}

void WriteFile(const fs::path& path, std::span<const std::string_view> pieces) {
  std::error_code ignored;  // Opening the file reports whatever matters.
  const fs::file_status status = fs::symlink_status(path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {  // Such as /dev/stdout.
    if (!WritePieces(path, pieces)) throw SystemError(path, "write");
    return;
  }
  fs::create_directories(path.parent_path(), ignored);
  const fs::path draft = Format("{}.{}.tmp", path.string(), getpid());
  if (!WritePieces(draft, pieces) || std::rename(draft.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    fs::remove(draft, ignored);
    errno = cause;
    throw SystemError(path, "write");
  }
}

}  // namespace difftest
