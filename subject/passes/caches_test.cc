#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::Noise;

// From a token's query, key and value, and the cache, to the result and the next cache.
std::string AtenStep(bool mixes_values = false) {
  return Format(
      R"(
func.func @main(%new: !torch.tensor, %keys: !torch.tensor, %values: !torch.tensor) -> (!torch.tensor, !torch.tensor, !torch.tensor) {{
  %none = torch.constant.none
  %axis = torch.constant.int 2
  %0 = torch.prim.ListConstruct %keys, %new : (!torch.tensor, !torch.tensor) -> !torch.list<tensor>
  %1 = torch.prim.ListConstruct %values, %new : (!torch.tensor, !torch.tensor) -> !torch.list<tensor>
  %k = torch.aten.cat %0, %axis : !torch.list<tensor>, !torch.int -> !torch.tensor
  %v = torch.aten.cat %1, %axis : !torch.list<tensor>, !torch.int -> !torch.tensor
  %w = {} -> !torch.tensor
  %y = torch.operator "aten.scaled_dot_product_attention"(%new, %k, %w) : (!torch.tensor, !torch.tensor, !torch.tensor) -> !torch.tensor
  return %y, %k, %v : !torch.tensor, !torch.tensor, !torch.tensor
}})",
      mixes_values
          ? "torch.aten.softmax.int %v, %axis, %none : !torch.tensor, !torch.int, !torch.none"
          : "torch.aten.alias %v : !torch.tensor");
}

// The same as onnxruntime-genai writes it: a mask says how long the cache is.
constexpr const char* kOnnxStep = R"(
!t = !torch.vtensor
func.func @main(%new: !t, %keys: !t, %values: !t, %mask: !t, %angles: !t) -> (!t, !t, !t) attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %one = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !t
  %0 = torch.operator "onnx.ReduceSum"(%mask, %one) {torch.onnx.keepdims = 0 : si64} : (!t, !t) -> !t
  %1 = torch.operator "onnx.Sub"(%0, %one) : (!t, !t) -> !t
  %last = torch.operator "onnx.Cast"(%1) {torch.onnx.to = 6 : si64} : (!t) -> !t
  %2 = torch.operator "onnx.Shape"(%mask) : (!t) -> !t
  %3 = torch.operator "onnx.Gather"(%2, %one) : (!t, !t) -> !t
  %total = torch.operator "onnx.Cast"(%3) {torch.onnx.to = 6 : si64} : (!t) -> !t
  %y:3 = torch.operator "onnx.com.microsoft.GroupQueryAttention"(%new, %new, %new, %keys, %values, %last, %total, %angles, %angles) {torch.onnx.num_heads = 2 : si64, torch.onnx.kv_num_heads = 2 : si64, torch.onnx.do_rotary = 1 : si64, torch.onnx.local_window_size = 100 : si64} : (!t, !t, !t, !t, !t, !t, !t, !t, !t) -> (!t, !t, !t)
  return %y#0, %y#1, %y#2 : !t, !t, !t
})";

Tensor Ones(int64_t count) { return Tensor::Full(DType::kI64, {1, count}, 1); }

std::vector<Tensor> OnnxInputs(int64_t past, int64_t tokens) {
  return {Noise({1, tokens, 32}, 0), Noise({1, 2, past, 16}, 1), Noise({1, 2, past, 16}, 2),
          Ones(past + tokens), Noise({400, 8}, 3)};
}

Engine Plain(const std::string& text) {
  return Engine(ParseProgram(text), {.disabled_passes = {"append-in-place"}});
}

// Each step has to give what an engine gives that is handed the whole cache. Returns how often it
// compiled.
int Decode(const std::string& text, std::vector<Tensor> inputs, int steps) {
  Engine engine(ParseProgram(text), {.threads = 2});
  Engine plain = Plain(text);
  for (int step = 0; step < steps; ++step) {
    inputs[0] = Noise(inputs[0].shape(), step + 10);
    std::vector<Tensor> given = inputs;
    for (const auto& [argument, held] : engine.Caches()) {
      EXPECT_EQ(held, inputs[argument]) << step;
      given[argument] = {};
    }
    const std::vector<Tensor> wanted = plain.Run(inputs).results;
    EXPECT_EQ(engine.Run(given).results[0], wanted[0]) << step;
    inputs[1] = wanted[1];
    inputs[2] = wanted[2];
    if (inputs.size() > 3) inputs[3] = Ones(wanted[1].shape()[2] + inputs[0].shape()[1]);
  }
  return engine.compilations();
}

std::vector<Tensor> AtenInputs(int64_t past) {
  return {Noise({1, 2, 1, 8}, 0), Noise({1, 2, past, 8}, 1), Noise({1, 2, past, 8}, 2)};
}

TEST(Caches, AreCompiledForOnceUntilTheyHaveDoubled) {
  EXPECT_EQ(Decode(AtenStep(), AtenInputs(3), 200), 1);
  EXPECT_EQ(Decode(AtenStep(), AtenInputs(3), 300), 2);
}

class OnnxCaches : public testing::Test {
 protected:
  void SetUp() override {
    try {
      ParseProgram(kOnnxStep);
    } catch (const UnsupportedError& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("built without ONNX"));
      GTEST_SKIP() << error.what();
    }
  }
};

TEST_F(OnnxCaches, AreCompiledForOnceUntilTheyHaveDoubled) {
  EXPECT_EQ(Decode(kOnnxStep, OnnxInputs(3, 1), 200), 1);
  EXPECT_EQ(Decode(kOnnxStep, OnnxInputs(3, 5), 70), 2);
}

TEST(Caches, AreCompiledForEachLengthIfAnOpReadsAlongThem) {
  EXPECT_EQ(Decode(AtenStep(true), AtenInputs(3), 4), 4);
}

TEST(Caches, MayBeGivenAnewAtAnyLength) {
  Engine engine(ParseProgram(AtenStep()));
  for (const int64_t past : {40, 7, 90, 1})
    EXPECT_EQ(engine.Run(AtenInputs(past)).results,
              Plain(AtenStep()).Run(AtenInputs(past)).results);
  EXPECT_EQ(engine.compilations(), 1);
}

TEST_F(OnnxCaches, AMaskWithAGapIsNotTakenForOnes) {
  Engine engine(ParseProgram(kOnnxStep));
  const Tensor whole = engine.Run(OnnxInputs(9, 1)).results[0];
  std::vector<Tensor> inputs = OnnxInputs(9, 1);
  inputs[3].Set(9, 0);
  const std::vector<Tensor> results = engine.Run(inputs).results;
  EXPECT_EQ(results, Plain(kOnnxStep).Run(inputs).results);
  EXPECT_NE(results[0], whole);
}

}  // namespace
}  // namespace difftest::subject
