// ONNX's own tests of single nodes. ci/onnx-node-tests fetches them, and runs this.

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "harness/base/text.h"
#include "harness/cli/cli.h"
#include "harness/tests/testing.h"
#include "ir/files/file.h"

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
  EXPECT_GE(passed, 1480);
}

// Its model and its data. Most tests are the same in several releases.
size_t HashOf(const fs::path& test) {
  std::string bytes(FileContents(test / "model.onnx").text());
  for (const fs::path& file :
       std::set<fs::path>(fs::directory_iterator(test / "test_data_set_0"), {}))
    bytes += FileContents(file).text();
  return std::hash<std::string>()(bytes);
}

// Those whose stored data contradicts their own model or ONNX's text. Later releases corrected
// them.
bool IsKnownToBeWrong(const std::string& release, const std::string& name) {
  struct Mistake {
    std::string_view last_release;
    const char* names;
  };
  static constexpr auto kMistakes = std::to_array<Mistake>({
      {"1.4.1", "shrink"},  // The input has another rank than the model's.
      {"1.6.0",
       "resize_upsample_sizes_nearest_(ceil|floor|round_prefer_ceil)_.*"},  // No nearest_mode.
      {"1.9.0", "convtranspose_autopad_same"},  // SAME_LOWER for SAME_UPPER.
      {"1.14.1", "castlike_.*BFLOAT16.*"},      // An input has another shape than the model's.
      {"1.17.0", "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"},
      {"1.18.0", "cast(like)?_FLOAT_to_BFLOAT16.*"},  // Truncated.
      {"1.18.0", "cast_FLOAT(16)?_to_U?INT4"},        // Rounded, where a cast truncates.
      {"1.21.0", "attention_.*|qlinearmatmul_.D_int8_.*|l2normalization_axis_0"},
  });
  return std::ranges::any_of(kMistakes, [&](const Mistake& mistake) {
    return !NaturalLess(std::string(mistake.last_release), release) &&
           std::regex_match(name, std::regex(Format("test_({})", mistake.names)));
  });
}

// They have the versions of ops that later ones superseded, and PyTorch's exports of opset 6.
TEST(OnnxNodeTests, OfOlderReleasesPassOrAreKnownToBeWrong) {
  const char* folders = std::getenv("ONNX_OLDER_RELEASES");  // NOLINT(concurrency-mt-unsafe)
  if (folders == nullptr) GTEST_SKIP() << "ci/onnx-node-tests runs this";
  const test::Scratch scratch;
  std::set<size_t> seen;
  int passed = 0;
  int undecided = 0;
  int wrong = 0;
  for (const std::string& folder : Split(folders, ' ')) {
    const std::string release = folder.substr(folder.rfind('-') + 1);
    for (const fs::path& test : std::set<fs::path>(fs::recursive_directory_iterator(folder), {})) {
      if (!Exists(test / "test_data_set_0") || !Exists(test / "model.onnx") ||
          !seen.insert(HashOf(test)).second)
        continue;
      const auto [status, reason] = Ask(test, scratch / "db");
      const std::string line = Format("{} {}: {}", release, test.filename().string(),
                                      reason.substr(0, reason.find('\n')));
      if (status == ExitStatus::kAgree) {
        ++passed;
      } else if (status == ExitStatus::kUndecided && !reason.empty()) {
        ++undecided;
        EXPECT_THAT(line, testing::Not(testing::HasSubstr("does not understand")));
        std::cerr << line << "\n";
      } else {
        ++wrong;
        EXPECT_TRUE(IsKnownToBeWrong(release, test.filename())) << line;
      }
    }
  }
  std::cout << Format("Of older releases, {} pass, {} exit 3, and {} have wrong data\n", passed,
                      undecided, wrong);
  EXPECT_GE(passed, FullOrSample(1000, 400));
}

}  // namespace
}  // namespace difftest::harness
