#include "harness/campaign/worker_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "harness/campaign/board.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

int Checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

}  // namespace

WorkerFile::WorkerFile(int low)
    : number_(Checked(fcntl(low, F_DUPFD_CLOEXEC, kMessageFile + 1), "cannot open a file")) {
  close(low);
}

WorkerFile::~WorkerFile() { close(number_); }

int NewBoardFile() {
  const int file = Checked(memfd_create("difftest board", MFD_CLOEXEC), "cannot share memory");
  Checked(ftruncate(file, sizeof(Board)), "cannot share memory");
  return file;
}

WorkerProcess::WorkerProcess(std::vector<std::string> command, const WorkerFile& board) {
  std::array<int, 2> ends{};
  Checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  messages_.emplace(ends[0]);
  const WorkerFile theirs(ends[1]);
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, board.number(), kBoardFile);
  posix_spawn_file_actions_adddup2(&files, theirs.number(), kMessageFile);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO,
                                   STDOUT_FILENO);  // A stray print is no result.
  // In a group of its own, Ctrl-C does not reach it, and it can finish what it has found.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawn(&id_, words[0], &files, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), "cannot start " + command[0]);
}

WorkerProcess::~WorkerProcess() {
  if (id_ == 0) return;
  kill(-id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

bool WorkerProcess::Read(const std::function<void(Message)>& handle) {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(file(), buffer.data(), buffer.size());
  bytes_.append(buffer.data(), std::max<ssize_t>(count, 0));
  while (std::optional<Message> message = Receive(bytes_)) handle(std::move(*message));
  if (count != 0) return true;
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  if (status != 0)
    throw WorkerDied(WIFSIGNALED(status)
                         ? Format("a worker was ended by signal {}", WTERMSIG(status))
                         : Format("a worker exited with status {}", WEXITSTATUS(status)));
  return false;
}

}  // namespace difftest::harness
