// What ONNX Runtime's optimizers fuse: activations, norms, and products with what follows them.

#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/blocks/statistics.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

Formula PlusIfGiven(const Arguments& in, const Formula& x, std::string_view name) {
  return in.Has(name) ? x + in.Named(name).BroadcastTo(x.shape()) : x;
}

auto BiasedGelu(const char* function) {
  return [=](const Arguments& in) {
    return PlusIfGiven(in, in.Compute(0), "bias")(function).As(in[0].dtype);
  };
}

View QuickGelu(const Arguments& in) {
  const Formula x = in.Compute(0);
  return (x * (x * in.Real("alpha", 1.702F))("sigmoid")).As(in[0].dtype);
}

// The result, the mean and the reciprocal deviation, over the axes from `first` on.
std::vector<View> Normalized(const Arguments& in, const Formula& x, size_t first, bool centers,
                             const View& gain, double epsilon) {
  std::vector<int64_t> axes;
  for (size_t axis = first; axis < x.shape().size(); ++axis)
    axes.push_back(static_cast<int64_t>(axis));
  Require(!axes.empty(), "the input has too few axes");
  const auto about_zero = [&] {
    const Formula squares = (x * x).Reduced(Reduction::kMean, axes);
    return Moments{x.With(in.graph().Scalar(squares.view().dtype, 0).BroadcastTo(squares.shape())),
                   x, squares};
  };
  const Moments moments = centers ? MomentsOf(x, axes) : about_zero();
  const Formula factor = (moments.variance + in.Real("epsilon", epsilon))("rsqrt");
  const Formula y =
      PlusIfGiven(in, moments.centered * factor * gain.BroadcastTo(x.shape()), "beta");
  return {y.As(gain.dtype), moments.mean, factor};
}

std::vector<View> RootMeanSquare(const Arguments& in) {
  if (in.Int("stash_type", 1) != 1) throw UnsupportedError("the engine keeps statistics in f32");
  const std::vector<View> all =
      Normalized(in, in.Compute(0), in.Axis(in[0].rank(), -1), false, in[1], 1e-5F);
  return {all[0], all[2]};
}

auto AfterSkip(bool centers) {
  return [=](const Arguments& in) {
    const Formula sum = PlusIfGiven(in, PlusIfGiven(in, in.Compute(0), "skip"), "bias");
    std::vector<View> results =
        Normalized(in, sum, WrapAxis(-1, in[0].rank()), centers, in[2], 1e-12F);
    results.push_back(sum.As(in[0].dtype));
    return results;
  };
}

std::vector<View> Embedded(const Arguments& in) {
  Graph& graph = in.graph();
  in.Ignore({"mask_index_type"});
  Require(in[0].rank() == 2, "it needs a batch of sequences");
  const auto look_up = [&](std::string_view table, const View& ids) {
    return Formula(graph, Take(graph, in.Named(table), 0, ids));
  };
  Formula sum = look_up("word_embedding", in[0]) +
                look_up("position_embedding",
                        in.IfGiven("position_ids").value_or(Counting(graph, in[0].shape()[1])));
  if (in.Has("segment_ids")) sum = sum + look_up("segment_embedding", in.Named("segment_ids"));
  const Formula mask(
      graph, in.IfGiven("mask").value_or(graph.Scalar(DType::kI32, 0).BroadcastTo(in[0].shape())));
  const Formula lengths =
      mask.With(mask("eq", 1).As(DType::kI32)).Reduced(Reduction::kSum, {1}, false);
  const View gain = in.Named("gamma");
  return {Normalized(in, sum, 2, true, gain, 1e-12F)[0], lengths.As(DType::kI32),
          sum.As(gain.dtype)};
}

View ScaledMatMul(const Arguments& in) {
  const auto operand = [&](size_t i, bool moves_batch, bool transposes) {
    View x = in[i];
    for (int64_t axis = 0; moves_batch && axis + 2 < std::ssize(x.shape()); ++axis)
      x = SwapAxes(x, axis, axis + 1);
    return transposes && x.rank() > 1 ? SwapAxes(x, -2, -1) : x;
  };
  const View y = MultiplyWide(in.graph(), operand(0, in.Flag("transBatchA"), in.Flag("transA")),
                              operand(1, in.Flag("transBatchB"), in.Flag("transB")));
  return (Formula(in.graph(), y) * in.Real("alpha", 1)).As(in[0].dtype);
}

View WithActivation(const Arguments& in, const Formula& y, const std::vector<double>& numbers) {
  const auto number = [&](size_t i) {
    Require(i < numbers.size(), "its activation lacks a parameter");
    return numbers[i];
  };
  const std::string kind = in.Choice(
      "activation", {"Identity", "Clip", "HardSigmoid", "LeakyRelu", "Relu", "Sigmoid", "Tanh"});
  const DType dtype = in[0].dtype;
  if (kind == "Clip") return y("maximum", number(0))("minimum", number(1)).As(dtype);
  if (kind == "HardSigmoid")
    return (y * number(0) + number(1))("maximum", 0)("minimum", 1).As(dtype);
  if (kind == "LeakyRelu") return (y * number(0)).Unless(y("gt", 0), y).As(dtype);
  return in.Onnx(kind, {{"X", y.As(dtype)}})[0];
}

View ConvWithTail(const Arguments& in) {
  const View y = in.Onnx("Conv", {{"X", in[0]}, {"W", in[1]}, {"B", in.IfGiven("B")}},
                         {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"})[0];
  return WithActivation(in, PlusIfGiven(in, {in.graph(), y}, "Z"), in.Reals("activation_params"));
}

View GemmWithTail(const Arguments& in) {
  const View y = in.Onnx("Gemm", {{"A", in[0]}, {"B", in[1]}, {"C", in.IfGiven("C")}},
                         {"alpha", "beta", "transA", "transB"})[0];
  std::vector<double> numbers;
  for (const std::string_view name : {"activation_alpha", "activation_beta"}) {
    if (in.Has(name)) numbers.push_back(in.Real(name, 0));
  }
  return WithActivation(in, {in.graph(), y}, numbers);
}

}  // namespace

Table FusedOps() {
  return {{"BiasGelu", BiasedGelu("gelu")},
          {"EmbedLayerNormalization", Embedded},
          {"FastGelu", BiasedGelu("gelu_tanh")},
          {"FusedConv", ConvWithTail},
          {"FusedGemm", GemmWithTail},
          {"FusedMatMul", ScaledMatMul},
          {"Gelu", BiasedGelu("gelu")},
          {"QuickGelu", QuickGelu},
          {"SimplifiedLayerNormalization", RootMeanSquare},
          {"SkipLayerNormalization", AfterSkip(true)},
          {"SkipSimplifiedLayerNormalization", AfterSkip(false)}};
}

}  // namespace difftest::subject::onnx
