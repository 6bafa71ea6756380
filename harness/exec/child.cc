#include "harness/exec/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <system_error>
#include <thread>
#include <utility>

#include "harness/isolation.h"
#include "harness/subjects/subject.h"
#include "harness/text.h"

namespace difftest::harness {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kRead = 0;
constexpr size_t kWrite = 1;
constexpr size_t kLongestLine = 1 << 20;
constexpr size_t kLongestQuote = 200;
constexpr int kMostEchoes = 200;

// It waits for the end of its input, which comes even if this process is killed.
constexpr const char* kKeeper = R"(read -r _; kill -s KILL -- "-$1" 2>/dev/null; rm -rf -- "$2")";

// In a process group of its own, with these as its standard files.
pid_t StartShell(std::vector<std::string> arguments, const std::array<int, 3>& files) {
  arguments.insert(arguments.begin(), {"sh", "-c"});
  std::vector<char*> words;
  for (std::string& word : arguments) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; const int file : files)
    posix_spawn_file_actions_adddup2(&actions, file, number++);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t id = 0;
  const int error = posix_spawn(&id, "/bin/sh", &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start /bin/sh");
  return id;
}

std::filesystem::path MakeFolder() {
  std::string path =
      std::filesystem::absolute(std::filesystem::temp_directory_path()) / "difftest-XXXXXX";
  if (mkdtemp(path.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make " + path);
  return path;
}

int Reap(pid_t id) {
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

Child::Pipe::Pipe() {
  if (pipe2(ends.data(), O_CLOEXEC) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
}

Child::Pipe::~Pipe() {
  Close(kRead);
  Close(kWrite);
}

void Child::Pipe::Close(size_t end) {
  if (ends.at(end) >= 0) close(std::exchange(ends.at(end), -1));
}

// The reading end of its input stays open here too, so that writing never raises SIGPIPE.
Child::Child(const std::string& command)
    : folder_(MakeFolder()),
      owner_(getpid()),
      id_(StartShell({command}, {input_.ends[kRead], output_.ends[kWrite], errors_.ends[kWrite]})),
      keeper_(StartShell({kKeeper, "sh", std::to_string(id_), folder_},
                         {lifeline_.ends[kRead], STDERR_FILENO, STDERR_FILENO})) {
  output_.Close(kWrite);
  errors_.Close(kWrite);
  for (const int file : {input_.ends[kWrite], output_.ends[kRead], errors_.ends[kRead]})
    fcntl(file, F_SETFL, O_NONBLOCK);
}

Child::~Child() {
  if (!is_ours()) return;
  input_.Close(kWrite);
  // Time to write its coverage, or what a leak checker has found.
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(2);
  for (bool is_over = !is_idle_; !is_over;
       std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    is_over = HasEnded() || Clock::now() > deadline;
    for (Pipe* pipe : {&output_, &errors_}) Drain(*pipe, {});
  }
  kill(-id_, SIGKILL);
  lifeline_.Close(kWrite);
  Reap(keeper_);
  Reap(id_);  // Last, so that its number cannot be someone else's when the keeper uses it.
}

bool Child::is_ours() const { return owner_ == getpid(); }

bool Child::HasEnded() const {
  siginfo_t end = {};
  return waitid(P_PID, id_, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0;
}

void Child::Echo(std::string_view line) {
  static int echoes = 0;
  if (line.find_first_not_of(" \t\r") == std::string_view::npos) return;
  last_line_ = line.substr(0, kLongestQuote);
  if (echoes > kMostEchoes) return;
  std::cerr << (++echoes <= kMostEchoes
                    ? Format("subject: {}\n", Printable(line.substr(0, 10 * kLongestQuote)))
                    : "warning: the rest of what the subject prints is left out\n");
}

bool Child::Drain(Pipe& pipe, const std::function<bool(std::string_view)>& is_reply) {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(pipe.ends[kRead], buffer.data(), buffer.size());
  if (count == 0) pipe.Close(kRead);
  pipe.unread.append(buffer.data(), std::max<ssize_t>(count, 0));
  if ((count == 0 && !pipe.unread.empty()) || pipe.unread.size() > kLongestLine)
    pipe.unread += '\n';
  const std::string lines = pipe.unread.substr(0, pipe.unread.rfind('\n') + 1);
  pipe.unread.erase(0, lines.size());
  bool has_reply = false;
  for (std::string_view rest = lines; !rest.empty(); rest.remove_prefix(rest.find('\n') + 1)) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    const bool is_it = !has_reply && is_reply && is_reply(line);
    if (!is_it) Echo(line);
    has_reply |= is_it;
  }
  return has_reply;
}

std::string Child::LastWords() const {
  const std::string words =
      output_.unread.empty() ? last_line_ : output_.unread.substr(0, kLongestQuote);
  return words.empty() ? "" : Format("; it last printed: {}", words);
}

void Child::ReportEnd() {
  constexpr int kShellsSignal =
      128;  // A shell exits with this plus the signal that ended its command.
  siginfo_t end = {};
  waitid(P_PID, id_, &end, WEXITED | WNOWAIT);
  const bool has_exited = end.si_code == CLD_EXITED;
  const bool is_signal =
      !has_exited || (end.si_status > kShellsSignal && end.si_status < kShellsSignal + 32);
  throw std::runtime_error(
      DescribeExit(is_signal ? end.si_status % kShellsSignal : W_EXITCODE(end.si_status, 0)) +
      LastWords());
}

void Child::Ask(std::string_view request, double seconds,
                const std::function<bool(std::string_view)>& is_reply) {
  constexpr int kGlanceMilliseconds = 20;
  const std::string line = std::string(request) + '\n';
  std::string_view unsent = line;
  is_idle_ = false;
  last_line_.clear();
  for (const Clock::time_point start = Clock::now();;) {
    const bool had_ended = HasEnded();
    std::array<pollfd, 3> files = {{{unsent.empty() ? -1 : input_.ends[kWrite], POLLOUT, 0},
                                    {output_.ends[kRead], POLLIN, 0},
                                    {errors_.ends[kRead], POLLIN, 0}}};
    poll(files.data(), files.size(), had_ended ? 0 : kGlanceMilliseconds);
    if (files[0].revents != 0)
      unsent.remove_prefix(std::max<ssize_t>(write(files[0].fd, unsent.data(), unsent.size()), 0));
    is_idle_ = files[1].revents != 0 && Drain(output_, is_reply);
    if (files[2].revents != 0) Drain(errors_, {});
    if (is_idle_) return;
    if (had_ended && files[1].revents == 0 && files[2].revents == 0) ReportEnd();
    if (Clock::now() - start > std::chrono::duration<double>(seconds))
      throw Timeout(Format("it ran for more than {:g} s without a reply{}", seconds, LastWords()));
  }
}

}  // namespace difftest::harness
