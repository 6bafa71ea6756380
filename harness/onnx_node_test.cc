// ONNX's own tests of single nodes. ci/onnx-node-tests fetches them, and runs this.

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <sstream>

#include "harness/cli/cli.h"
#include "harness/testing.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

struct Answer {
  ExitStatus status;
  std::string reason;  // Why it does not agree.
};

Answer Ask(const fs::path& test, const std::string& store) {
  const std::string data = test / "test_data_set_0";
  std::ostringstream out;
  std::ostringstream err;
  const ExitStatus status = RunCommandLine(
      {"run", test, "--inputs", data, "--expect", data, "--threads", "1", "--db", store, "--json"},
      {&out, &err});
  if (out.str().empty()) return {status, err.str()};
  const nlohmann::json run = nlohmann::json::parse(out.str());
  std::string reason;
  for (const nlohmann::json& row : run["ops"]) {
    if (row["verdict"] == run["verdict"] && row["cause"].is_string())
      reason = Format("{}: {}", row["op"].get<std::string>(), row["cause"].get<std::string>());
  }
  EXPECT_TRUE(status != ExitStatus::kAgree || run["expected"].size() == run["outputs"].size())
      << test;
  return {status, reason};
}

TEST(OnnxNodeTests, PassOnBothSidesOrSayWhatIsMissing) {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  const char* folder = std::getenv("ONNX_NODE_TESTS");
  const char* later = std::getenv("ONNX_NODE_TESTS_OF_LIBONNX");
  // NOLINTEND(concurrency-mt-unsafe)
  if (folder == nullptr || later == nullptr) GTEST_SKIP() << "ci/onnx-node-tests runs this";
  const test::Scratch scratch;
  int passed = 0;
  int undecided = 0;
  int corrected = 0;
  for (const fs::path& test : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    const auto [status, reason] = Ask(test, scratch / "db");
    if (status == ExitStatus::kAgree) {
      ++passed;
    } else if (status == ExitStatus::kUndecided && !reason.empty()) {
      ++undecided;
      std::cerr << test.filename().string() << ": " << reason.substr(0, reason.find('\n')) << "\n";
    } else if (reason.find("the expected values are off") != std::string::npos &&
               Ask(later / test.filename(), scratch / "db").status == ExitStatus::kAgree) {
      ++corrected;
      std::cerr << test.filename().string()
                << ": it agrees with the outputs as ONNX corrected them\n";
    } else {
      ADD_FAILURE() << test.filename().string() << ": " << reason;
    }
  }
  std::cout << Format("{} pass, {} exit 3, and {} pass as ONNX later corrected them\n", passed,
                      undecided, corrected);
  EXPECT_GE(passed, 1100);
}

}  // namespace
}  // namespace difftest::harness
