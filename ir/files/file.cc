#include "ir/files/file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>

#include "ir/error.h"
#include "ir/format.h"
#include "ir/limits.h"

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

// Copies a pipe or a device into a file in memory, and gives the name of that.
fs::path Spool(std::FILE* stream, const fs::path& path) {
  const int spool = memfd_create("difftest pipe", MFD_CLOEXEC);
  std::array<char, 1 << 16> chunk{};
  for (size_t size = 0; std::feof(stream) == 0;) {
    const size_t count = std::fread(chunk.data(), 1, chunk.size(), stream);
    if (std::ferror(stream) != 0 || std::cmp_not_equal(write(spool, chunk.data(), count), count))
      throw SystemError(path, "read");
    size += count;
    if (size > MaxBytes(Limit::kPipe))
      throw InputError(path.string(), "too much comes from it: " + DescribeLimit(Limit::kPipe));
  }
  // So that the processes that this one starts find it too.
  if (path == "/dev/stdin") dup2(spool, STDIN_FILENO);
  return Format("/proc/self/fd/{}", spool);
}

File OpenForMapping(const fs::path& path) {
  static std::mutex mutex;
  static std::map<fs::path, fs::path> spools;
  const std::scoped_lock lock(mutex);
  if (!spools.contains(path)) {
    // A socket cannot be opened by its name.
    File file(path == "/dev/stdin" ? fdopen(dup(STDIN_FILENO), "rb")
                                   : std::fopen(path.c_str(), "rb"));
    if (std::error_code ignored; !file || fs::is_regular_file(path, ignored)) return file;
    if (isatty(fileno(file.get())) != 0)
      throw InputError(path.string(), "this is a terminal; pipe the file in, or give its path");
    spools[path] = Spool(file.get(), path);
  }
  return File(std::fopen(spools.at(path).c_str(), "rb"));
}

std::string FromUtf16(std::string_view bytes, bool is_big_endian) {
  std::u16string units(bytes.size() / 2, u'\0');
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  for (char16_t& unit : units) unit = is_big_endian ? std::rotl<uint16_t>(unit, 8) : unit;
  return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
}

bool IsWithin(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool IsStream(const fs::path& path) {
  const fs::path folder = path.parent_path();
  return folder == "/dev" || folder == "/dev/fd" || folder == "/proc/self/fd";
}

FileContents::FileContents(const fs::path& path) {
  const File file = OpenForMapping(path);
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) throw SystemError(path, "read");
  size_ = status.st_size;
  if (size_ > MaxBytes(Limit::kFile)) {
    throw InputError(path.string(), Format("a file of {} MB is too large: {}", size_ >> 20,
                                           DescribeLimit(Limit::kFile)));
  }
  if (size_ == 0) {
    data_ = std::make_shared<char>();
    return;
  }
  void* map = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                   fileno(file.get()), 0);
  if (map == MAP_FAILED) throw SystemError(path, "read");
  data_ = {static_cast<char*>(map), [size = size_](char* start) { munmap(start, size); }};
}

FileContents FileContents::OfText(const fs::path& path) {
  FileContents file(path);
  const std::string_view bytes = file.text();
  if (bytes.starts_with("\xEF\xBB\xBF")) {
    file.data_ = {file.data_, file.data_.get() + 3};
    file.size_ -= 3;
  } else if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    try {
      const auto text =
          std::make_shared<std::string>(FromUtf16(bytes.substr(2), bytes[0] == '\xFE'));
      file.data_ = {text, text->data()};
      file.size_ = text->size();
    } catch (const boost::locale::conv::conversion_error&) {
      throw InputError(path.string(), "this starts as UTF-16 text, but is damaged");
    }
  }
  return file;
}

fs::path FileInside(const fs::path& folder, const fs::path& relative, const fs::path& owner) {
  const auto real = [](const fs::path& path) {
    std::error_code ignored;
    const fs::path whole = fs::weakly_canonical(fs::current_path(ignored) / path, ignored);
    return whole.has_filename() ? whole : whole.parent_path();
  };
  if (IsStream(folder / "file"))
    throw InputError(
        Format("'{}' lies beside the model, so give its path, not a pipe", relative.string()));
  const fs::path name = relative.lexically_normal();
  const fs::path target = real(folder / name);
  if (name.empty() || name.is_absolute() || *name.begin() == ".." || target.empty() ||
      !(IsWithin(target, real(folder)) || target.parent_path() == real(owner).parent_path()))
    throw InputError(Format("'{}' is not inside the model's folder", relative.string()));
  if (std::error_code ignored; fs::exists(target, ignored) && !fs::is_regular_file(target, ignored))
    throw InputError(Format("'{}' is not a plain file", relative.string()));
  return folder / name;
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

void MakeWritableFolder(const fs::path& folder) {
  std::error_code ignored;
  const fs::path whole = fs::absolute(folder.empty() ? "." : folder, ignored).lexically_normal();
  fs::path nearest = whole;
  while (nearest.has_relative_path() && !Exists(nearest)) nearest = nearest.parent_path();
  if (fs::is_directory(nearest, ignored) && eaccess(nearest.c_str(), W_OK | X_OK) != 0)
    throw InputError(Format("cannot write in {}: this folder is read-only", nearest.string()));
  if (std::error_code error; !fs::create_directories(folder.empty() ? "." : folder, error) && error)
    throw InputError(folder.string(), Format("cannot make this folder: {}", error.message()));
}

void WriteFile(const fs::path& path, std::span<const std::string_view> pieces) {
  std::error_code ignored;  // Opening the file reports whatever matters.
  const fs::file_status status = fs::symlink_status(path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {  // Such as /dev/stdout.
    if (!WritePieces(path, pieces)) throw SystemError(path, "write");
    return;
  }
  MakeWritableFolder(path.parent_path());
  const fs::path draft = Format("{}.{}.tmp", path.string(), getpid());
  if (!WritePieces(draft, pieces) || std::rename(draft.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    fs::remove(draft, ignored);
    errno = cause;
    throw SystemError(path, "write");
  }
}

}  // namespace difftest
