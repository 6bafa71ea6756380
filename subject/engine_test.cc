#include "subject/engine.h"

#include <map>

#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::Builder;
using test::FailsWith;
using test::Floats;
using test::Ints;
using test::kNone;
using test::Noise;

// A residual block, with something in it for every pass.
class Block : public testing::Test {
 protected:
  Block() {
    const Tensor positive = Noise({24}, 1);
    for (float& element : positive.elements<float>()) element += 2;
    const auto vector = [&](unsigned seed) { return b_.Weight(Noise({24}, seed)); };
    const auto x = b_("max_pool2d", {b_.Input(Noise({2, 24, 40, 40}, 2)), Ints{1, 1}});
    refs_["conv"] =
        b_("conv2d", {x, b_.Weight(Noise({24, 24, 3, 3}, 3)), vector(4), Ints{1}, Ints{1}});
    refs_["variance"] = b_("sqrt", {b_.Weight(positive)});
    refs_["norm"] = b_("batch_norm", {refs_["conv"], vector(5), vector(6), vector(7),
                                      refs_["variance"], false, 0.1, 1e-5, false});
    refs_["add"] = b_("add.Tensor", {refs_["norm"], x});
    refs_["relu"] = b_("relu_", {refs_["add"]});
    refs_["dead"] = b_("exp", {x});
    refs_["view"] = b_("flatten.using_ints", {refs_["relu"], 2});
    program_ = b_.Return({b_("softmax.int", {b_("mean.dim", {refs_["view"], Ints{2}}), 1})});
  }

  // Which of the named values the engine hands over, in its last of `runs` runs.
  std::vector<std::string> Observed(const std::set<std::string>& disabled, int runs = 1) {
    Engine engine(program_, {.disabled_passes = disabled});
    std::set<std::string> keys;
    for (; runs > 0; --runs) {
      keys.clear();
      engine.Run(b_.inputs(), [&](const std::string& key, const Tensor&) {
        keys.insert(key);
        return std::nullopt;
      });
    }
    std::vector<std::string> names;
    for (const auto& [name, ref] : refs_) {
      if (keys.contains(ref.name)) names.push_back(name);
    }
    return names;
  }

  Tensor Result(const Options& options, const Observer& observer = {}) {
    return Engine(program_, options).Run(b_.inputs(), observer).results.at(0);
  }

  Builder b_;
  std::map<std::string, Builder::Ref> refs_;
  Program program_;
};

TEST_F(Block, EachPassRemovesItsValuesAndCanBeSwitchedOff) {
  using testing::ElementsAre;
  EXPECT_THAT(Observed({}), ElementsAre("relu", "variance", "view"));
  EXPECT_THAT(Observed({"fuse-activation"}), ElementsAre("add", "relu", "variance", "view"));
  EXPECT_THAT(Observed({"fuse-residual"}), ElementsAre("add", "norm", "relu", "variance", "view"));
  EXPECT_THAT(Observed({"fold-batch-norm"}),
              ElementsAre("add", "conv", "norm", "relu", "variance", "view"));
  EXPECT_THAT(Observed({"remove-dead-code"}), ElementsAre("dead", "relu", "variance", "view"));
  EXPECT_EQ(Observed({"all"}).size(), refs_.size());
}

TEST_F(Block, FoldedConstantsAreShownOnce) {
  EXPECT_THAT(Observed({}, 2), testing::Not(testing::Contains("variance")));
  EXPECT_THAT(Observed({"fold-constants"}, 2), testing::Contains("variance"));
}

TEST_F(Block, NoPassChangesTheResultByMoreThanRounding) {
  const std::vector<double> plain = test::ValuesOf(Result({.disabled_passes = {"all"}}));
  for (const PassInfo& pass : Passes()) {
    const Tensor result = Result({.disabled_passes = {std::string(pass.name)}});
    EXPECT_THAT(test::ValuesOf(result), testing::Pointwise(testing::DoubleNear(1e-5), plain))
        << pass.name;
  }
}

TEST_F(Block, BitsDependOnNeitherThreadsNorAnObserver) {
  const Tensor alone = Result({});
  for (const int threads : {2, 3, 7}) EXPECT_EQ(Result({.threads = threads}), alone);
  EXPECT_EQ(Result({}, [](const std::string&, const Tensor&) { return std::nullopt; }), alone);
}

TEST_F(Block, GoesOnFromAReplacedValue) {
  const auto zeroing = [&](const std::string& name) {
    return [&, name](const std::string& key, const Tensor& value) {
      return key == refs_[name].name ? std::optional(Tensor::Full(value.dtype(), value.shape(), 0))
                                     : std::nullopt;
    };
  };
  EXPECT_EQ(Result({}, zeroing("relu")), Tensor::Full(DType::kF32, {2, 24}, 1.0 / 24));
  EXPECT_NE(Result({}, zeroing("variance")), Result({}));
  EXPECT_THROW(Result({}, zeroing("view")), std::invalid_argument);
}

TEST_F(Block, RunsAStepAtATime) {
  Engine engine(program_);
  std::set<std::string> shown;
  const std::set<std::string> to_come =
      engine.Start(b_.inputs(), [&](const std::string& key, const Tensor&) {
        shown.insert(key);
        return std::nullopt;
      });
  EXPECT_EQ(std::exchange(shown, {}), std::set{refs_["variance"].name});
  while (!shown.contains(refs_["relu"].name)) ASSERT_TRUE(engine.Step());
  EXPECT_LT(shown.size(), to_come.size());
  EXPECT_EQ(engine.Finish().results.at(0), Result({}));
  EXPECT_EQ(shown, to_come);
}

TEST(Engine, HoldsPackedWeightsOnce) {
  constexpr int64_t kSide = 64;
  std::shared_ptr<void> memory = Allocate(kSide * kSide * sizeof(float));
  const std::weak_ptr<void> watched = memory;
  std::vector<Tensor> inputs;
  Engine engine = [&] {
    const Tensor weight(DType::kF32, {kSide, kSide}, std::move(memory));
    std::ranges::fill(weight.elements<float>(), 1.0F);
    Builder b;
    const auto shared = b.Weight(weight);
    const auto y =
        b("mm", {b("mm", {b.Input(Tensor::Full(DType::kF32, {2, kSide}, 1)), shared}), shared});
    inputs = b.inputs();
    return Engine(b.Return({y}));
  }();
  EXPECT_EQ(engine.Measure(inputs, 1).constant_bytes, kSide * kSide * sizeof(float));
  EXPECT_FALSE(watched.expired());
  engine.ReleaseWeights();
  EXPECT_TRUE(watched.expired());
  EXPECT_EQ(engine.Run(inputs).results.at(0), Tensor::Full(DType::kF32, {2, kSide}, kSide * kSide));
}

TEST(Engine, AProductThatWritesIntoAWiderBufferCanStillBeReplaced) {
  Builder b;
  const auto x = b.Input(Floats({2, 2}, {1, 2, 3, 4}));
  const auto product = b("mm", {x, b.Weight(Floats({2, 2}, {0, 1, 1, 0}))});
  Engine engine(b.Return({b("constant_pad_nd", {product, Ints{2, 0}, 9})}));
  EXPECT_EQ(engine.Run(b.inputs()).results.at(0), Floats({2, 4}, {9, 9, 2, 1, 9, 9, 4, 3}));
  EXPECT_TRUE(engine.Reached().contains("join-in-place"));
  const auto replace = [&](const std::string& key, const Tensor& value) -> std::optional<Tensor> {
    if (key != product.name) return std::nullopt;
    EXPECT_EQ(value, Floats({2, 2}, {2, 1, 4, 3}));
    return Floats({2, 2}, {5, 6, 7, 8});
  };
  EXPECT_EQ(engine.Run(b.inputs(), replace).results.at(0),
            Floats({2, 4}, {9, 9, 5, 6, 9, 9, 7, 8}));
}

TEST(Engine, LoadsBindsAndRunsAtChangingShapes) {
  Engine engine(ReadProgram(test::SourcePath("ir/mlir/testdata/turbine.mlir")));
  EXPECT_THAT([&] { engine.Run({Floats({1, 2}, {1, 1})}); },
              FailsWith("weight 'fc.weight' is not bound"));
  EXPECT_THAT([&] { engine.BindWeights({{"fc.weight", Floats({1}, {1})}}); },
              FailsWith("the model needs 2x2 f32"));

  engine.BindWeights({{"fc.weight", Floats({2, 2}, {1, 2, 3, 4})}});
  EXPECT_EQ(engine.Run({Floats({1, 2}, {1, 1})}).results.at(0), Floats({1, 2}, {4, 5}));
  EXPECT_EQ(engine.Run({Floats({2, 2}, {1, 0, 0, 1})}).results.at(0), Floats({2, 2}, {2, 1, 3, 2}));
  EXPECT_THAT([&] { engine.Run({Floats({2}, {1, 1})}); }, FailsWith("input arg0 is 2 f32"));
  EXPECT_THAT([&] { engine.Run({}); }, FailsWith("takes 1 inputs, not 0"));
}

TEST(Engine, AWriteThroughOneViewShowsInTheOthersButNotInTheCallersTensor) {
  Builder b;
  const auto x = b.Input(Floats({2, 2}, {1, 2, 3, 4}));
  const auto transposed = b("t", {x});
  const auto before = b("clone", {x});
  b("mul_.Scalar", {b("select.int", {x, 1, 0}), 10});
  const Outputs outputs = Engine(b.Return({transposed, before})).Run(b.inputs());
  EXPECT_EQ(outputs.results.at(0), Floats({2, 2}, {10, 30, 2, 4}));
  EXPECT_EQ(outputs.results.at(1), Floats({2, 2}, {1, 2, 3, 4}));
  EXPECT_EQ(outputs.mutated_inputs.at(0), Floats({2, 2}, {10, 2, 30, 4}));
  EXPECT_EQ(b.inputs()[0], Floats({2, 2}, {1, 2, 3, 4}));
}

TEST(Engine, RefusesWhatItCannotDo) {
  Builder b;
  const auto table = b.Weight(Noise({3, 2}, 1));
  const auto rows = b("embedding", {table, b.Input(Tensor::Of(DType::kI64, {1}, {3}))});
  EXPECT_THAT([&] { Engine(b.Return({rows})).Run(b.inputs()); }, FailsWith("index 3 is outside"));
  EXPECT_THAT([&] { Engine(b.Return({rows}), {.disabled_passes = {"typo"}}); },
              FailsWith("no pass is called 'typo'"));
  EXPECT_THAT([&] { Engine(b.Return({rows}), {.simd = "typo"}); },
              FailsWith("no SIMD target is called 'typo'"));
  EXPECT_THROW(Engine(b.Return({b("digamma", {table, kNone})})).Run(b.inputs()), UnsupportedError);
}

}  // namespace
}  // namespace difftest::subject
