// Each case of the corpus gives its stated values, on every SIMD target and with the passes off
// too.

#include "harness/files/case_folder.h"
#include "harness/testing.h"
#include "ir/files/file.h"

namespace difftest::harness {
namespace {

using test::FailsWith;

std::vector<std::string> CaseNames() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(test::SourcePath("corpus/cases")))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

void ExpectValues(const Tensor& result, const std::vector<double>& expected, double tolerance) {
  ASSERT_TRUE(expected.size() == 1 || std::ssize(expected) == result.size());
  ASSERT_EQ(expected.empty(), result.size() == 0);
  for (int64_t i = 0; i < result.size(); ++i) {
    const double value = expected[expected.size() == 1 ? 0 : i];
    ASSERT_THAT(result.At(i), testing::NanSensitiveDoubleNear(
                                  value, std::isfinite(value) ? tolerance * std::abs(value) : 0))
        << "at " << i;
  }
}

class Corpus : public testing::TestWithParam<std::string> {};

TEST_P(Corpus, GivesItsValuesAndIsNotBlamed) {
  const CaseFolder folder = ReadCaseFolder(test::SourcePath("corpus/cases") / GetParam());
  const Program program = ReadProgram(folder.program);
  const reference::Job job =
      Prepare(program, program.Entries(), {.inputs = folder.inputs, .may_make_up_inputs = false})
          .jobs.at(0);
  for (const std::string& simd : subject::SimdTargets()) {
    for (const int threads : {1, folder.settings.threads + 1}) {
      const Observations seen = EngineSubject({.threads = threads, .simd = simd})
                                    .Run(job, threads == 1 ? folder.settings.disabled_passes
                                                           : std::set<std::string>{"all"});
      const std::vector<Tensor> results = seen.outputs.value_or(Outputs()).results;
      ASSERT_EQ(results.size(), folder.expected.size());
      for (size_t i = 0; i < results.size(); ++i)
        ExpectValues(results[i], folder.expected[i], folder.tolerance);
      EXPECT_FALSE(Fails(WorstOf(Judge(job, seen).ops, true))) << simd;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, Corpus, testing::ValuesIn(CaseNames()), [](const auto& test) {
  std::string name = test.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

TEST(CaseFolder, NamesTheLineOfWhatIsWrongInItsSettings) {
  const test::Scratch scratch;
  const auto reading = [&](const std::string& text) {
    WriteFile(scratch / "case.toml", text);
    return [&] { ReadCaseFolder(scratch / ""); };
  };
  EXPECT_THAT(reading("format = 2\nfuture = 1"),
              FailsWith("case.toml:1:10: 'format' is that of a newer"));
  EXPECT_THAT(reading("shows = 'x'"), FailsWith("'format' is missing"));
  EXPECT_THAT(reading("format = 1\n[subject]\nthread = 2"),
              FailsWith(":3:10: 'thread' is no setting"));
  EXPECT_THAT(reading("format = 1\nshows = "), FailsWith("case.toml:2:"));
}

TEST(ProfileFile, SaysWhatTheNamesSay) {
  const test::Scratch scratch;
  const Profile named =
      ReadProfile("tf32,f16-accumulator,flush-denormals,winograd-4,fast-activations");
  std::string text;
  for (const std::string& line : Declarations(named)) text += line + "\n";
  WriteFile(scratch / "profile.toml", text);
  EXPECT_EQ(Declarations(named).size(), 6);
  EXPECT_TRUE(ReadProfile(scratch / "profile.toml") == named);
  WriteFile(scratch / "profile.toml", "\ninputs = 'fp8'");
  EXPECT_THAT([&] { ReadProfile(scratch / "profile.toml"); },
              FailsWith(":2:10: 'inputs' must be one of"));
  EXPECT_THAT([&] { ReadProfile("tf33"); }, FailsWith("choose from"));
}

}  // namespace
}  // namespace difftest::harness
