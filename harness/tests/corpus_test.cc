// Each case of the corpus gives its stated values, on every SIMD target and with the passes off
// too.

#include "harness/inputs/case_folder.h"
#include "harness/tests/testing.h"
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

class Corpus : public testing::TestWithParam<std::string> {};

TEST_P(Corpus, GivesItsValuesAndIsNotBlamed) {
  const CaseFolder folder = ReadCaseFolder(test::SourcePath("corpus/cases") / GetParam());
  if (!folder.known.empty()) GTEST_SKIP() << folder.known;
  const Program program = ReadProgram(folder.program);
  reference::Job job =
      Prepare(program, program.Entries(), {.inputs = folder.inputs, .may_make_up_inputs = false})
          .jobs.at(0);
  job.profile = folder.profile;
  for (const std::string& simd : subject::SimdTargets()) {
    for (const int threads : {1, folder.settings.threads + 1}) {
      const Observations seen = EngineSubject({.threads = threads, .simd = simd})
                                    .Run(job, threads == 1 ? folder.settings.disabled_passes
                                                           : std::set<std::string>{"all"});
      Judgement judgement = JudgeJob(job, seen);
      CheckStatedValues({folder.expected, folder.tolerance}, *job.function, seen, judgement);
      EXPECT_THAT(KeysWith(Verdict::kDiverge, judgement.ops), testing::IsEmpty()) << simd;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, Corpus, testing::ValuesIn(CaseNames()), [](const auto& test) {
  std::string name = test.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

TEST(StatedValues, FailAResultThatItsBoundLetsPass) {
  test::Builder b;
  const Program program = b.Return({b("sum", {b.Input(test::Floats({2}, {1, 2})), test::kNone})});
  const auto verdict = [&](const StatedValues& stated) {
    const reference::Job job = JobOf(program, b.inputs());
    const Observations seen = EngineSubject({}).Run(job, {});
    Judgement judgement = JudgeJob(job, seen);
    CheckStatedValues(stated, *job.function, seen, judgement);
    return WorstOf(judgement.ops, true);
  };
  EXPECT_EQ(verdict({{{3}}}), Verdict::kAgree);
  EXPECT_EQ(verdict({{{3.0000001}}}), Verdict::kDiverge);
  EXPECT_EQ(verdict({{{3.0000001}}, 1e-6}), Verdict::kAgree);
  EXPECT_EQ(verdict({{{3, 3}}}), Verdict::kDiverge);
}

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
