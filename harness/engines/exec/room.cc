#include "harness/engines/exec/room.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "harness/base/harness_failure.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

// Trying it is the one test in which quotas, `ulimit -f` and a lack of inodes all show.
std::error_code Reserve(const fs::path& path, int64_t bytes) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return {errno, std::generic_category()};
  const int error = posix_fallocate(file, 0, bytes);
  close(file);
  unlink(path.c_str());
  return {error == EOPNOTSUPP ? 0 : error, std::generic_category()};
}

}  // namespace

void RequireRoom(const fs::path& reply, int64_t bytes, std::string_view cause) {
  constexpr int64_t kHeaderBytes = 1 << 14;
  constexpr uintmax_t kAmpleBytes = 1 << 30;
  std::error_code ignored;
  fs::remove_all(reply, ignored);
  std::error_code refusal = Reserve(reply, bytes + kHeaderBytes);
  // Other workers share the disk, and may have made room since.
  const std::error_code full(ENOSPC, std::generic_category());
  if (cause.find(full.message()) != std::string_view::npos &&
      fs::space(reply.parent_path(), ignored).available < kAmpleBytes)
    refusal = full;
  if (!refusal) return;
  throw HarnessFailure{
      Format("the temporary folder {} cannot take the subject's reply: {}; TMPDIR names another",
             reply.parent_path().string(), refusal.message())};
}

}  // namespace difftest::harness
