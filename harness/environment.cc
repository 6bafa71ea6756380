#include "harness/environment.h"

#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>

#include "harness/text.h"
#include "ir/format.h"
#include "reference/reference.h"

namespace difftest::harness {
namespace {

std::string CpuName() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown";
}

}  // namespace

std::string GitCommit(const std::string& revision) {
  const std::string command = ShellCommand(
      {"git", "rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}"});
  // NOLINTNEXTLINE(cert-env33-c, bugprone-command-processor): every word is quoted.
  std::FILE* git = popen((command + " 2>/dev/null").c_str(), "r");
  if (git == nullptr) return "";
  std::array<char, 128> buffer{};
  const std::string output(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), git));
  return pclose(git) == 0 ? output.substr(0, output.find('\n')) : "";
}

Environment DescribeEnvironment() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return {.time = Format("{:%FT%TZ}", now),
          .difftest_version = Version(),
          .libtorch_version = reference::LibTorchVersion(),
          .cpu = CpuName(),
          .git_commit = GitCommit("HEAD")};
}

std::string Version() { return DIFFTEST_VERSION; }

}  // namespace difftest::harness
