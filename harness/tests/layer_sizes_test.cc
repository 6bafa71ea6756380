// Cases at the sizes of real layers, and the faults that only those reach.

#include "fuzz/edges.h"
#include "fuzz/generate.h"
#include "fuzz/layer.h"
#include "fuzz/shrink.h"
#include "harness/engines/faults/fault.h"
#include "harness/runs/campaign/trial.h"
#include "harness/tests/testing.h"
#include "ir/files/file.h"

namespace difftest::harness {
namespace {

bool Reaches(const Case& c, const std::string& edge) {
  return std::ranges::any_of(fuzz::EdgesOf(c),
                             [&](size_t i) { return fuzz::EdgeNames()[i] == edge; });
}

rc::Gen<Case> CasesOf(const std::string& op) {
  reference::ExpectSmallCases();
  return fuzz::Cases({.ops = {op}, .kind = CaseKind::kOp}, RunNatively);
}

TEST(LayerSizes, Reach4096By4096AndKeepToTheirWork) {
  fuzz::Draw draw{rc::Random(1)};
  int largest = 0;
  std::set<int64_t> tails;
  for (int i = 0; i < 10'000; ++i) {
    const fuzz::Layer layer = fuzz::DrawLayer(draw, fuzz::kAnyLayer);
    EXPECT_LE(layer.work(), fuzz::kMostWork);
    EXPECT_LE(fuzz::DrawLayer(draw, fuzz::kModestLayer).elements(), fuzz::kModestLayer);
    largest += layer.middle() >= 4096 ? 1 : 0;
    tails.insert(layer.longest() % 512);
  }
  EXPECT_GT(largest, 5);
  EXPECT_LT(largest, 80);
  EXPECT_THAT(tails, testing::IsSupersetOf({0, 1, 63, 64, 65, 128, 255, 256, 257, 511}));
}

TEST(LayerSizes, ComeUpForAnOpAloneInEveryFormatAndAreJudged) {
  const std::string product = "layer: product with three axes past 256";
  const std::string convolution = "layer: convolution of 256 channels";
  const std::string norm = "layer: norm of 256 channels";
  const std::string attention = "layer: attention past 4,096 keys";
  const std::string wide = "layer: two axes past 256";
  const std::map<std::string, std::string> edges = {
      {"aten.mm", product},
      {"aten.bmm", product},
      {"aten.matmul", product},
      {"aten.linear", product},
      {"aten.addmm", product},
      {"aten.einsum", product},
      {"mil.matmul", product},
      {"mil.linear", product},
      {"mil.einsum", product},
      {"onnx.MatMul", product},
      {"onnx.Gemm", product},
      {"onnx.Einsum", product},
      {"onnx.MatMulInteger", product},
      {"aten.conv2d", convolution},
      {"mil.conv", convolution},
      {"onnx.Conv", convolution},
      {"onnx.ConvTranspose", convolution},
      {"aten.group_norm", norm},
      {"onnx.InstanceNormalization", norm},
      {"aten.scaled_dot_product_attention", attention},
      {"onnx.Attention", attention},
      {"aten.layer_norm", wide},
      {"mil.softmax", wide},
      {"aten.relu", wide}};
  for (const auto& [op, edge] : edges) {
    const rc::Gen<Case> cases = CasesOf(op);
    bool has_passed = false;
    for (uint64_t index = 0; index < 5000 && !has_passed; ++index) {
      const Case c = fuzz::CaseAt(cases, 1, index);
      if (!Reaches(c, edge)) continue;
      const Outcome outcome = Try(c, {});
      EXPECT_FALSE(outcome.is_invalid || outcome.failure) << op << ", case " << index;
      has_passed = Passes(outcome.verdict);
    }
    EXPECT_TRUE(has_passed) << op;
  }
}

TEST(LayerSizes, CatchTheirFaultsAndShrinkToTheFirstBlock) {
  for (const faults::Fault& fault : faults::LayerSize()) {
    const Plan plan = {.subject = "fault:" + fault.name};
    const auto fails = [&](const Case& c) { return Try(c, plan).verdict == Verdict::kDiverge; };
    const rc::Gen<Case> cases = CasesOf(fault.ops[0]);
    uint64_t index = 0;
    while (index < 5000 && !fails(fuzz::CaseAt(cases, 1, index))) ++index;
    ASSERT_LT(index, 5000) << fault.name;
    const Case least =
        fuzz::Minimize(fuzz::CaseAt(cases, 1, index), RunNatively, fails, [] { return false; });
    EXPECT_LE(least.elements(), fault.least_elements) << fault.name;
  }
}

// Our engine, with the right half of the columns of one value doubled.
class HalfWrongEngine : public EngineSubject {
 public:
  explicit HalfWrongEngine(std::string key) : EngineSubject({}), key_(std::move(key)) {}

 protected:
  std::optional<Tensor> Replace(const std::string& key, const Tensor& value) override {
    if (key != key_) return std::nullopt;
    EXPECT_EQ(value.shape(), (Shape{512, 512}));
    return faults::Mapped(value, [](int64_t i, double y) { return i % 512 < 256 ? y : 2 * y; });
  }

 private:
  std::string key_;
};

TEST(LayerSizes, TheProjectsGateHasASquareProductInEveryFormat) {
  const std::string gate(FileContents(test::SourcePath("corpus/gate.toml")).text());
  for (const std::string model : {"layers.mlir", "layers_onnx.mlir", "layers.mil"}) {
    EXPECT_THAT(gate, testing::HasSubstr(Format("\"models/{}\"", model)));
    const Program program = ReadProgram(test::SourcePath("corpus/models/" + model));
    EXPECT_EQ(RunOnEngine(program).verdict, Verdict::kAgree) << model;
    HalfWrongEngine wrong("matmul");
    const RunResult result = RunModel(program, wrong, {.profile = wrong.profile()});
    EXPECT_THAT(KeysWith(Verdict::kDiverge, result.ops), testing::ElementsAre("matmul")) << model;
  }
}

}  // namespace
}  // namespace difftest::harness
