#include "harness/inputs/weights.h"

#include "harness/inputs/names.h"
#include "harness/tests/testing.h"
#include "ir/files/file.h"
#include "ir/files/tensor_file.h"

namespace difftest::harness {
namespace {

using test::FailsWith;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Shapes = std::vector<std::pair<std::string, Shape>>;

class Checkpoint : public testing::Test {
 protected:
  // Each tensor holds its place in the list, from 1 on.
  void Holds(const Shapes& tensors, DType dtype = DType::kF32) {
    for (double place = 0; const auto& [name, shape] : tensors)
      file_.tensors[name] = Tensor::Full(dtype, shape, ++place);
  }

  // What each of a model's weights then holds; 0 if it is not bound.
  std::vector<double> Bind(const Shapes& weights, const std::string& names = "") {
    Program program;
    for (const auto& [name, shape] : weights)
      program.weights.push_back({.names = {name}, .dtype = DType::kF32, .shape = shape});
    WriteSafetensors(scratch_ / "checkpoint", file_);
    std::vector<double> places;
    for (const Tensor& x :
         BindWeights(program, scratch_ / "checkpoint", names, assumed_, warnings_).tensors)
      places.push_back(x.defined() && x.dtype() == DType::kF32 ? x.At(0) : 0);
    return places;
  }

  test::Scratch scratch_;
  TensorFile file_;
  std::vector<std::string> assumed_;
  std::vector<std::string> warnings_;
};

TEST_F(Checkpoint, BindsByNameAndReportsWhatIsLeftOver) {
  Holds({{"b", {2}}, {"a", {2}}, {"extra", {2}}});
  EXPECT_THAT(Bind({{"a", {2}}, {"b", {2}}, {"missing", {2}}}), ElementsAre(2, 1, 0));
  EXPECT_THAT(assumed_, IsEmpty());
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("the model has no weight called extra")));
}

TEST_F(Checkpoint, RefusesAnotherShapeOrAnotherModel) {
  Holds({{"a", {2, 3}}});
  EXPECT_THAT([&] { Bind({{"a", {3, 2}}}); }, FailsWith("'a' is 2x3 f32, but the model needs 3x2"));
  EXPECT_THAT([&] { Bind({{"b", {2, 3}}}); }, FailsWith("it has none of the model's weights"));
}

TEST_F(Checkpoint, MayBeEmptyForAModelWithoutWeights) { EXPECT_THAT(Bind({}), IsEmpty()); }

TEST_F(Checkpoint, IsConvertedOnlyWithoutLoss) {
  Holds({{"a", {2}}}, DType::kBF16);
  EXPECT_THAT(Bind({{"a", {2}}}), ElementsAre(1));
  EXPECT_THAT(assumed_, ElementsAre("weights are converted without loss: a from bf16"));
  Holds({{"a", {2}}}, DType::kF64);
  EXPECT_THAT(Bind({{"a", {2}}}), ElementsAre(1));
  file_.tensors["a"].Set(1, 0.1);
  EXPECT_THAT([&] { Bind({{"a", {2}}}); }, FailsWith("'a' is 2 f64"));
}

TEST_F(Checkpoint, FindsANameBehindAWrappersUnlessTwoFit) {
  Holds({{"fc.weight", {2}}, {"model.norm", {2}}, {"left.bias", {2}}, {"right.bias", {2}}});
  EXPECT_THAT(Bind({{"wrapped.fc.weight", {2}}, {"norm", {2}}, {"bias", {2}}}),
              ElementsAre(1, 2, 0));
  EXPECT_THAT(assumed_, ElementsAre(HasSubstr("by the ends of their names")));
}

TEST_F(Checkpoint, GivesATensorToNeitherOfTwoWeightsThatEndAlike) {
  Holds({{"a", {2}}, {"fc.weight", {2}}, {"weight", {2}}});
  EXPECT_THAT(Bind({{"a", {2}}, {"left.fc.weight", {2}}, {"right.fc.weight", {2}}}),
              ElementsAre(1, 0, 0));
}

TEST_F(Checkpoint, TakesTheLongestEndingFirst) {
  Holds({{"weight", {2}}, {"fc.weight", {2}}});
  EXPECT_THAT(Bind({{"net.weight", {2}}, {"net.fc.weight", {2}}}), ElementsAre(1, 2));
  file_ = {};
  Holds({{"net.weight", {2}}, {"net.fc.weight", {2}}});
  EXPECT_THAT(Bind({{"weight", {2}}, {"fc.weight", {2}}}), ElementsAre(1, 2));
}

TEST_F(Checkpoint, FindsATiedTensorByItsMetadata) {
  Holds({{"table", {5, 2}}});
  file_.metadata["head"] = "table";
  EXPECT_THAT(Bind({{"table", {5, 2}}, {"head", {5, 2}}}), ElementsAre(1, 1));
  EXPECT_THAT(assumed_, IsEmpty());
}

TEST_F(Checkpoint, FindsATiedTableOnlyByAShapeThatNothingElseHas) {
  Holds({{"a", {2}}, {"shared", {5, 2}}, {"other", {3, 3}}});
  EXPECT_THAT(Bind({{"a", {2}}, {"head", {5, 2}}, {"p", {3, 3}}, {"q", {3, 3}}}),
              ElementsAre(1, 2, 0, 0));
  EXPECT_THAT(assumed_, ElementsAre(HasSubstr("as if tied")));
}

TEST_F(Checkpoint, BindsNumberedWeightsOnlyIfTheirShapesLeaveNoChoice) {
  const Shapes numbered = {{"_param_constant0", {3, 2}}, {"_param_constant1", {3}}};
  Holds({{"fc.bias", {3}}, {"fc.weight", {3, 2}}});
  EXPECT_THAT(Bind(numbered), ElementsAre(2, 1));
  EXPECT_THAT(assumed_, ElementsAre(HasSubstr("by shape")));
  Holds({{"other.bias", {3}}}, DType::kF16);
  EXPECT_THAT([&] { Bind(numbered); }, FailsWith("only a guess"));
}

TEST_F(Checkpoint, OnlyOffersToBindNumberedWeightsInTheOrderOfTheirUse) {
  Holds({{"encoder.2.q", {2}}, {"encoder.2.k", {2}}, {"encoder.10.q", {2}}, {"decoder.0.q", {2}}});
  Shapes numbered;
  for (int i = 0; i < 4; ++i) numbered.emplace_back(Format("_param_constant{}", i), Shape{2});
  const std::string guess =
      "encoder.2.q = _param_constant0\nencoder.2.k = _param_constant1\n"
      "encoder.10.q = _param_constant2\ndecoder.0.q = _param_constant3";
  EXPECT_THAT([&] { Bind(numbered); }, FailsWith("--weight-names:\n" + guess));
  WriteFile(scratch_ / "names", guess);
  EXPECT_THAT(Bind(numbered, scratch_ / "names"), ElementsAre(1, 2, 3, 4));
}

TEST_F(Checkpoint, ReadsTheMapThatItPrintsWhateverIsInTheNames) {
  for (const std::string name : {"a b, c", "a=b", "#a", "{a", "\"a\"", " a", "a\tb"}) {
    file_ = {};
    Holds({{name, {2}}});
    WriteFile(scratch_ / "names", NamesFileText({{name, "w"}}));
    EXPECT_THAT(Bind({{"w", {2}}}, scratch_ / "names"), ElementsAre(1)) << name;
  }
}

TEST_F(Checkpoint, TakesAMapOfNames) {
  Holds({{"gamma", {2}}, {"beta", {2}}});
  WriteFile(scratch_ / "names", "gamma\tweight\nbeta\tbias\n");
  EXPECT_THAT(Bind({{"bias", {2}}, {"weight", {2}}}, scratch_ / "names"), ElementsAre(2, 1));
}

}  // namespace
}  // namespace difftest::harness
