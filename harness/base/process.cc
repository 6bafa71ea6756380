#include "harness/base/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
#include <boost/process/v1/posix.hpp>
#include <csignal>
#include <cstring>
#include <iostream>

#include "ir/format.h"

namespace difftest::harness {
namespace {

int Checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

// Whoever started us may have ignored SIGCHLD, and the kernel would then not keep a child's status.
void KeepStatusOfChildren() {
  struct sigaction action = {};
  if (sigaction(SIGCHLD, nullptr, &action) != 0 || action.sa_handler != SIG_IGN) return;
  action.sa_handler = SIG_DFL;
  sigaction(SIGCHLD, &action, nullptr);
}

// It leaves the child to be reaped later.
std::optional<int> StatusOf(pid_t id, int options) {
  siginfo_t end = {};
  while (waitid(P_PID, id, &end, WEXITED | WNOWAIT | options) < 0) {
    if (errno != EINTR) Checked(-1, "cannot wait for a child process");
  }
  if (end.si_pid == 0) return std::nullopt;
  return end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0) : end.si_status;
}

[[noreturn]] void ExitWith(const std::function<int()>& work, pid_t parent) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  std::exit(work());  // NOLINT(concurrency-mt-unsafe): sanitizers and gcov report on the way out.
}

}  // namespace

// Its number is above those that a child expects files at, so that handing one over spoils no
// other.
Descriptor::Descriptor(int number)
    : number_(Checked(fcntl(Checked(number, "cannot open a file"), F_DUPFD_CLOEXEC, 10),
                      "cannot open a file")) {
  close(number);
}

void Descriptor::Close() {
  if (number_ >= 0) close(std::exchange(number_, -1));
}

std::optional<std::string> Descriptor::Read() const {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(number_, buffer.data(), buffer.size());
  if (count == 0) return std::nullopt;
  return std::string(buffer.data(), std::max<ssize_t>(count, 0));
}

Pipe Pipe::Open() {
  std::array<int, 2> ends{};
  Checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Process::Process(const std::vector<std::string>& command, const std::map<int, int>& files)
    : parent_(getpid()), has_group_(true) {
  namespace process = boost::process::v1;
  KeepStatusOfChildren();
  const auto set_up = [&](auto& /*executor*/) {
    setpgid(0, 0);
    for (const auto& [theirs, ours] : files) dup2(ours, theirs);
  };
  try {
    // With vfork, the memory of a large model need not be mapped twice.
    process::child child(process::exe = command.at(0),
                         process::args = std::vector(command.begin() + 1, command.end()),
                         process::posix::use_vfork, process::extend::on_exec_setup = set_up);
    id_ = child.id();
    child.detach();
  } catch (const process::process_error& error) {
    throw std::system_error(error.code(), "cannot start " + command[0]);
  }
}

Process::Process(const std::function<int()>& work) : parent_(getpid()) {
  KeepStatusOfChildren();
  std::cout.flush();  // Or the child would write it again.
  id_ = Checked(fork(), "cannot start a process");
  if (id_ == 0) ExitWith(work, parent_);
}

Process::~Process() {
  if (!is_ours()) return;
  kill(has_group_ ? -id_ : id_, SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
}

bool Process::is_ours() const { return parent_ == getpid(); }

std::optional<int> Process::Poll() const { return StatusOf(id_, WNOHANG); }

int Process::Wait() const { return StatusOf(id_, 0).value_or(0); }

std::string DescribeExit(int status) {
  if (WIFEXITED(status)) return Format("it exited with status {}", WEXITSTATUS(status));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
  return Format("it died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

std::optional<std::string> OutputOf(const std::vector<std::string>& command) {
  Pipe output = Pipe::Open();
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const Process process(
      command, {{STDOUT_FILENO, output.writer.number()}, {STDERR_FILENO, nowhere.number()}});
  output.writer.Close();
  std::string text;
  while (const std::optional<std::string> more = output.reader.Read()) text += *more;
  return process.Wait() == 0 ? std::optional(text) : std::nullopt;
}

}  // namespace difftest::harness
