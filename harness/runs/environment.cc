#include "harness/runs/environment.h"

#include <chrono>
#include <fstream>

#include "harness/base/process.h"
#include "harness/base/version.h"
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
  const std::string output = OutputOf({"/usr/bin/env", "git", "rev-parse", "--verify", "--quiet",
                                       "--end-of-options", revision + "^{commit}"})
                                 .value_or("");
  return output.substr(0, output.find('\n'));
}

Environment DescribeEnvironment() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return {.time = Format("{:%FT%TZ}", now),
          .difftest_version = Version(),
          .libtorch_version = reference::LibTorchVersion(),
          .cpu = CpuName(),
          .git_commit = GitCommit("HEAD")};
}

void ListFields(Fields& fields, Environment& environment) {
  fields("time", environment.time);
  fields("difftest_version", environment.difftest_version);
  fields("libtorch_version", environment.libtorch_version);
  fields("cpu", environment.cpu);
  fields.OrNull("git_commit", environment.git_commit);
}

}  // namespace difftest::harness
