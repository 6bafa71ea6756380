#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "harness/cli/cli.h"

int main(int argc, char** argv) {
  // Past `ulimit -f` a write then fails as on a full disk, with a message.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there are no other threads yet.
  const bool color = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return static_cast<int>(difftest::harness::RunCommandLine(
      arguments, {&std::cout, &std::cerr, color, isatty(STDERR_FILENO) != 0, "/proc/self/exe", true,
                  argc > 0 ? argv[0] : "difftest"}));
}
