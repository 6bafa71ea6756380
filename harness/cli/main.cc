#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "harness/cli/cli.h"

// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*): null unless it is instrumented.
extern "C" [[gnu::weak]] void __asan_init();
extern "C" [[gnu::weak]] void __gcov_exit();
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)

#include "reference/reference.h"

namespace {

// LibTorch takes longer to unregister its operators than most commands take to do their work. What
// is made from here on is still destroyed, here and in each fork, since those handlers run first.
void SkipTeardownOfLibraries() {
  if (__asan_init != nullptr || __gcov_exit != nullptr) return;  // They report on the way out.
  const auto leave = [](int status, void* /*argument*/) {
    difftest::reference::ReleaseThreads();
    static_cast<void>(std::fflush(nullptr));
    _exit(status);
  };
  on_exit(leave, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  SkipTeardownOfLibraries();
  // Past `ulimit -f` a write then fails as on a full disk, with a message.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there are no other threads yet.
  const bool color = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return static_cast<int>(difftest::harness::RunCommandLine(
      arguments, {&std::cout, &std::cerr, color, isatty(STDERR_FILENO) != 0, "/proc/self/exe", true,
                  argc > 0 ? argv[0] : "difftest"}));
}
