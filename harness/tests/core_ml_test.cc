// Whole Core ML models, and clips of them.

#include "harness/engines/dump.h"
#include "harness/tests/testing.h"
#include "ir/files/file.h"

namespace difftest::harness {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Program Tracker() { return ReadProgram(test::SourcePath("corpus/models/tracker.mlmodelc")); }

TEST(CoreMl, OurModelAgreesWithItsBlobAndWithout) {
  const Program bare = ParseProgram(FileContents(Tracker().path).text());
  for (const Program& program : {Tracker(), bare}) {
    for (const std::set<std::string>& disabled : {std::set<std::string>(), {"all"}}) {
      const RunResult result = RunOnEngine(program, {}, {.disabled_passes = disabled});
      EXPECT_THAT(Complaints(result.ops), IsEmpty());
      EXPECT_THAT(result.warnings, IsEmpty());
    }
  }
}

TEST(CoreMl, AValueThatIsATenthOfAPercentOffIsNamedAndNoOther) {
  const Program program = Tracker();
  const reference::Job job = Prepare(program, program.Entries(), {}).jobs.at(0);
  int planted = 0;
  for (const OpResult& row : JudgeJob(job, EngineSubject({}).Run(job, {})).ops) {
    if (row.evidence != Evidence::kObserved ||
        !std::set<std::string>{"mil.conv", "mil.relu", "mil.matmul", "mil.softmax",
                               "mil.upsample_bilinear"}
             .contains(row.op))
      continue;
    EXPECT_THAT(KeysWith(Verdict::kDiverge,
                         JudgeJob(job, SlightlyWrongEngine(row.value, {}).Run(job, {})).ops),
                ElementsAre(row.value));
    ++planted;
  }
  EXPECT_GE(planted, 6);
}

TEST(CoreMl, InfinitiesSurviveShortcuts) {
  const Program program = ParseProgram(test::MilText("tensor<fp32, [3, 2]> x", R"(
      tensor<fp32, [3, 2]> product = matmul(x = x, y = tensor<fp32, [2, 2]>([[1, 0], [3, 4]]));
      tensor<fp32, [3, 2]> scaled = mul(x = product, y = tensor<fp32, [2]>([1, inf]));
      tensor<fp32, [2]> root = pow(x = tensor<fp32, [2]>([-inf, 2]), y = fp32(0.5));)",
                                                     "scaled, root"));
  EXPECT_THAT(Complaints(RunOnEngine(program).ops), IsEmpty());
}

TEST(CoreMl, AnIllTypedLstmIsRefused) {
  for (const auto& [type, shape] :
       {std::pair("fp32", "1, 2048, 512"), std::pair("int32", "2048, 512")}) {
    const Program program = ParseProgram(test::MilText(
        Format("tensor<{0}, [1, 1, 2]> x, tensor<{0}, [1, 512]> h, tensor<{0}, [2048, 2]> w, "
               "tensor<{0}, [{1}]> r",
               type, shape),
        Format("tensor<{0}, [1, 1, 512]> a, tensor<{0}, [1, 512]> b, tensor<{0}, [1, 512]> c = "
               "lstm(x = x, initial_h = h, initial_c = h, weight_ih = w, weight_hh = r);",
               type),
        "a"));
    const reference::Job job = Prepare(program, program.Entries(), {}).jobs.at(0);
    EXPECT_THAT([&] { LoadEngine(job, {}).Run(job.inputs); }, test::FailsWith("does not fit x"));
  }
}

TEST(CoreMl, OtherPeoplesModelsAgree) {
  SKIP_UNLESS_PRESENT(test::SharedPath("public/mil"));
  for (const auto& entry : std::filesystem::directory_iterator(test::SharedPath("public/mil"))) {
    if (!entry.is_directory()) continue;
    const RunResult result = RunOnEngine(ReadProgram(entry.path()));
    EXPECT_THAT(Complaints(result.ops), testing::Each(HasSubstr("agree weakly"))) << entry;
    if (std::filesystem::exists(entry.path() / "weights")) {
      EXPECT_THAT(result.assumed, testing::Each(HasSubstr("input"))) << entry;
    }
  }
}

TEST(CoreMl, TheVideoModelAgreesAndStaysAlive) {
  SKIP_UNLESS_PRESENT(test::SharedPath("models/video_segmentation.mil"));
  const Program program = ReadProgram(test::SharedPath("models/video_segmentation.mil"));
  for (uint64_t seed = 1; std::cmp_less_equal(seed, FullOrSample(3, 1)); ++seed) {
    for (const reference::Job& job : Prepare(program, program.Entries(), {.seed = seed}).jobs) {
      SCOPED_TRACE(Format("seed {}, {}", seed, job.function->name));
      const Judgement judgement = JudgeJob(job, EngineSubject({.threads = 2}).Run(job, {}));
      EXPECT_THAT(Complaints(judgement.ops), IsEmpty());
      // The smallest layers have four elements, which a relu may all switch off.
      for (const std::string& key : judgement.dead_values)
        EXPECT_EQ(RowOf(judgement.ops, key).type, "1x4x1x1 f16") << key;
      for (const OpResult& row : judgement.ops) {
        if (!row.statistics ||
            (row.op != "mil.conv" && row.op != "mil.relu" && row.op != "mil.einsum"))
          continue;
        if (row.statistics->elements > 4) {
          EXPECT_THAT(row.statistics->rms_value, testing::AllOf(testing::Gt(0.02), testing::Lt(50)))
              << row.value;
        }
      }
      for (const Tensor& result : judgement.results.results)
        EXPECT_THAT(test::ValuesOf(result),
                    testing::Each(testing::AllOf(testing::Gt(-100), testing::Lt(100))));
    }
  }
}

TEST(Clip, AnOutputBecomesTheNextFramesArgument) {
  const Program program = Tracker();
  const test::Scratch scratch;
  const RunResult clip = RunOnEngine(program, {.data = {.frames = 3}, .save = scratch / "dump"});
  EXPECT_THAT(Complaints(clip.ops), IsEmpty());
  EXPECT_THAT(clip.assumed, Contains(HasSubstr("hands on next_hidden to hidden")));
  ASSERT_EQ(clip.frames.size(), 3);

  const NamedTensors saved = ReadTensorFile(scratch / "dump").tensors;
  reference::Job last = Prepare(program, program.Entries(), {.frames = 3}).jobs.at(2);
  last.inputs[1] = saved.at("next_hidden@1");
  EXPECT_EQ(LoadEngine(last, {}).Run(last.inputs).results[1], saved.at("next_hidden@2"));

  DumpSubject dump(scratch / "dump");
  EXPECT_THAT(Complaints(RunModel(program, dump, {.data = {.frames = 3}}).ops), IsEmpty());
}

// Each step adds its input to a state, and to a sum that it returns.
constexpr std::string_view kTwoStates = R"(program(1.3) {
  func start<ios18>(tensor<fp16, [999]> x) {
    tensor<fp16, [999]> first_sum = identity(x = x);
  } -> (first_sum);
  func step<ios18>(tensor<fp16, [999]> x, tensor<fp16, [999]> sum, state<tensor<fp16, [999]>> total) {
    tensor<fp16, [999]> before = read_state(input = total);
    tensor<fp16, [999]> after = add(x = before, y = x);
    write_state(data = after, input = total);
    tensor<fp16, [999]> doubled = add(x = x, y = x);
    tensor<fp16, [999]> next_sum = add(x = sum, y = x);
  } -> (doubled, next_sum);
})";

TEST(Clip, DriftGrowsWithTheState) {
  const RunResult clip = RunOnEngine(ParseProgram(kTwoStates), {.data = {.frames = 40}});
  EXPECT_EQ(clip.verdict, Verdict::kAgree);
  EXPECT_THAT(clip.assumed, Contains(HasSubstr("step hands on next_sum to sum (")));
  EXPECT_EQ(clip.frames[0].function, "start");
  for (const std::string value : {"after", "next_sum"}) {
    const auto drift = [&](int frame) {
      return RowOf(clip.ops, Format("{}@{}", value, frame)).drift.value_or(Drift()).subject;
    };
    EXPECT_GT(drift(39), 2 * drift(2)) << value;
  }
}

TEST(Clip, AStateThatADumpLeavesOutIsNoFalseAlarm) {
  const Program program =
      ParseProgram(test::MilText("tensor<fp32, [999]> x, state<tensor<fp32, [999]>> s", R"(
      tensor<fp32, [999]> h = read_state(input = s);
      tensor<fp32, [999]> y = sub(x = h, y = x);
      tensor<fp32, [999]> next = tanh(x = y);
      write_state(data = next, input = s);)",
                                 "y"));
  const test::Scratch scratch;
  RunOnEngine(program, {.data = {.frames = 4}, .save = scratch / "all"});
  TensorFile file = ReadTensorFile(scratch / "all");
  std::erase_if(file.tensors, [](const auto& entry) { return !entry.first.starts_with("y@"); });
  const auto judge = [&] {
    WriteSafetensors(scratch / "some", file);
    DumpSubject dump(scratch / "some");
    return RunModel(program, dump, {.data = {.frames = 3, .is_partial = true}});
  };
  const RunResult right = judge();
  EXPECT_EQ(right.verdict, Verdict::kAgree);
  EXPECT_EQ(RowOf(right.ops, "y@1").evidence, Evidence::kWeak);
  EXPECT_THAT(right.warnings, ElementsAre(HasSubstr("lacks the output s@0"), HasSubstr("s@1"),
                                          HasSubstr("s@2"), HasSubstr("no value called y@3")));
  file.tensors["y@2"] = Scaled(file.tensors["y@2"], 1.001);
  EXPECT_THAT(KeysWith(Verdict::kDiverge, judge().ops), ElementsAre("y@2"));
}

TEST(Clip, MayRememberAnInputOrCountInANumber) {
  const Program previous =
      ParseProgram(test::MilText("tensor<fp16, [9]> x, state<tensor<fp16, [9]>> s", R"(
      tensor<fp16, [9]> h = read_state(input = s);
      tensor<fp16, [9]> y = sub(x = h, y = x);
      write_state(data = x, input = s);)",
                                 "y, h"));
  const Program counter = ParseProgram(
      R"(func.func @f(%x: !torch.vtensor<[4],f32>, %n: !torch.int) -> (!torch.vtensor<[4],f32>, !torch.int) {
      %next_n = torch.aten.add.int %n, %n : !torch.int, !torch.int -> !torch.int
      %y = torch.aten.mul.Scalar %x, %n : !torch.vtensor<[4],f32>, !torch.int -> !torch.vtensor<[4],f32>
      return %y, %next_n : !torch.vtensor<[4],f32>, !torch.int })");
  for (const Program& program : {previous, counter})
    EXPECT_EQ(RunOnEngine(program, {.data = {.frames = 3}}).verdict, Verdict::kAgree);
}

TEST(Clip, TheUserMaySayWhatIsCarried) {
  const Program program = ParseProgram(kTwoStates);
  const RunResult clip = RunOnEngine(
      program, {.function = "step", .data = {.frames = 9}, .carries = {{"doubled", "x"}}});
  const auto size = [&](const std::string& key) {
    return RowOf(clip.ops, key).statistics.value_or(ErrorStatistics()).rms_value;
  };
  EXPECT_DOUBLE_EQ(size("doubled@8"), 256 * size("doubled@0"));
  EXPECT_THAT([&] { RunOnEngine(program, {.data = {.frames = 2}, .carries = {{"tripled", "x"}}}); },
              test::FailsWith("--carry tripled=x"));
}

}  // namespace
}  // namespace difftest::harness
