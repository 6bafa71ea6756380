#include "harness/engines/exec/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <system_error>
#include <thread>
#include <utility>

#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/judge/subject.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr size_t kLongestLine = 1 << 20;
constexpr size_t kLongestQuote = 200;
constexpr int kMostEchoes = 200;

// It waits for the end of its input, which comes even if this process is killed.
constexpr const char* kKeeper = R"(read -r _; kill -s KILL -- "-$1" 2>/dev/null; rm -rf -- "$2")";

std::filesystem::path MakeFolder() {
  std::string path =
      std::filesystem::absolute(std::filesystem::temp_directory_path()) / "difftest-XXXXXX";
  if (mkdtemp(path.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make " + path);
  return path;
}

}  // namespace

// The reading end of its input stays open here too, so that writing never raises SIGPIPE.
Child::Child(const std::string& command)
    : folder_(MakeFolder()),
      shell_({"/bin/sh", "-c", command}, {{STDIN_FILENO, input_.reader.number()},
                                          {STDOUT_FILENO, output_.pipe.writer.number()},
                                          {STDERR_FILENO, errors_.pipe.writer.number()}}),
      keeper_({"/bin/sh", "-c", kKeeper, "sh", std::to_string(shell_.id()), folder_},
              {{STDIN_FILENO, lifeline_.reader.number()}, {STDOUT_FILENO, STDERR_FILENO}}) {
  output_.pipe.writer.Close();
  errors_.pipe.writer.Close();
  for (const Descriptor* file : {&input_.writer, &output_.pipe.reader, &errors_.pipe.reader})
    fcntl(file->number(), F_SETFL, O_NONBLOCK);
}

Child::~Child() {
  if (!is_ours()) return;
  input_.writer.Close();
  // Time to write its coverage, or what a leak checker has found.
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(2);
  for (bool is_over = !is_idle_; !is_over;
       std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    is_over = shell_.Poll() || Clock::now() > deadline;
    for (Output* output : {&output_, &errors_}) Drain(*output, {});
  }
  lifeline_.writer.Close();
  keeper_.Wait();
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

bool Child::Drain(Output& output, const std::function<bool(std::string_view)>& is_reply) {
  auto& [pipe, unread] = output;
  const std::optional<std::string> more = pipe.reader.Read();
  if (!more) pipe.reader.Close();
  unread += more.value_or("");
  if ((!more && !unread.empty()) || unread.size() > kLongestLine) unread += '\n';
  const std::string lines = unread.substr(0, unread.rfind('\n') + 1);
  unread.erase(0, lines.size());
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
  // A shell exits with this plus the signal that ended its command.
  constexpr int kShellsSignal = 128;
  const int status = shell_.Wait();
  const int signal = WEXITSTATUS(status) - kShellsSignal;
  throw std::runtime_error(DescribeExit(signal > 0 && signal < 32 ? signal : status) + LastWords());
}

void Child::Ask(std::string_view request, double seconds,
                const std::function<bool(std::string_view)>& is_reply) {
  constexpr int kGlanceMilliseconds = 20;
  const std::string line = std::string(request) + '\n';
  std::string_view unsent = line;
  is_idle_ = false;
  last_line_.clear();
  for (const Clock::time_point start = Clock::now();;) {
    const bool had_ended = shell_.Poll().has_value();
    std::array<pollfd, 3> files = {{{unsent.empty() ? -1 : input_.writer.number(), POLLOUT, 0},
                                    {output_.pipe.reader.number(), POLLIN, 0},
                                    {errors_.pipe.reader.number(), POLLIN, 0}}};
    poll(files.data(), files.size(), had_ended ? 0 : kGlanceMilliseconds);
    if (files[0].revents != 0)
      unsent.remove_prefix(std::max<ssize_t>(write(files[0].fd, unsent.data(), unsent.size()), 0));
    is_idle_ = files[1].revents != 0 && Drain(output_, is_reply);
    if (files[2].revents != 0) Drain(errors_, {});
    if (is_idle_) return;
    if (had_ended && files[1].revents == 0 && files[2].revents == 0) ReportEnd();
    if (SecondsSince(start) > seconds)
      throw Timeout(Format("it ran for more than {:g} s without a reply{}", seconds, LastWords()));
  }
}

}  // namespace difftest::harness
