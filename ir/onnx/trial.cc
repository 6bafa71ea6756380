#include "ir/onnx/trial.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <memory>

namespace difftest::onnx {
namespace {

// In shared memory, since a host program that ignores SIGCHLD is given no exit status.
struct Report {
  std::array<char, 64> last_word = {};
  bool has_ended = false;
};

[[noreturn]] void Try(const std::function<void(const Progress&)>& work, Report& report) {
  // A crash here is an answer, and none of the business of handlers or core dumps.
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT})
    static_cast<void>(std::signal(signal, SIG_DFL));
  prctl(PR_SET_DUMPABLE, 0);
  try {
    work([&](std::string_view word) {
      report.last_word.at(word.copy(report.last_word.data(), report.last_word.size() - 1)) = 0;
    });
  } catch (...) {
    report.last_word = {};  // It is no crash: the caller meets it when it does the work itself.
  }
  report.has_ended = true;
  _exit(0);
}

}  // namespace

std::optional<std::string> CrashOf(const std::function<void(const Progress&)>& work) {
  // Where the system has no room for a trial, the work goes untried.
  void* memory =
      mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return std::nullopt;
  const auto unmap = [](Report* shared) { munmap(shared, sizeof(Report)); };
  const std::unique_ptr<Report, decltype(unmap)> report(
      std::construct_at(static_cast<Report*>(memory)));

  const pid_t child = fork();
  if (child < 0) return std::nullopt;
  if (child == 0) Try(work, *report);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  if (report->has_ended) return std::nullopt;
  return report->last_word.data();
}

}  // namespace difftest::onnx
