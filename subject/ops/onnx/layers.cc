// Matrix products and normalizations.

#include <algorithm>

#include "subject/blocks/einsum.h"
#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/blocks/statistics.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

View Gemm(const Arguments& in) {
  Require(in[0].rank() == 2 && in[1].rank() == 2, "it needs two matrices");
  const View a = in.Flag("transA") ? SwapAxes(in[0], 0, 1) : in[0];
  const View b = in.Flag("transB") ? SwapAxes(in[1], 0, 1) : in[1];
  const double alpha = in.Real("alpha", 1);
  const double beta = in.Real("beta", 1);
  in.Ignore({"C"});  // If beta is 0.
  const std::optional<View> c = beta == 0 ? std::nullopt : in.IfGiven("C");
  if (alpha == 1 && (beta == 1 || !c)) return Multiply(in.graph(), a, b, c);
  if (!IsFloat(a.dtype)) throw UnsupportedError("the engine scales no product of integers");
  const Formula y = in.Compute(0).With(MultiplyWide(in.graph(), a, b)) * alpha;
  return (c ? y + y.With(c->BroadcastTo(y.shape())) * beta : y).As(a.dtype);
}

View Einsum(const Arguments& in) {
  return in.graph().Cast(Contract(in.graph(), in.Text("equation", ""), in.All()),
                         in.All()[0].dtype);
}

View BatchNorm(const Arguments& in) {
  in.Ignore({"momentum"});
  if (in.IsTraining() || in.results() > 1 || !in.Flag("spatial", true))
    throw UnsupportedError("the engine has this op only for inference, by channel");
  const std::string prefix = in.Has("mean") ? "" : "input_";
  Shape shape = in[0].shape();
  if (shape.size() == 1) shape.push_back(1);  // It has one channel.
  const View y =
      in.Aten("batch_norm",
              {TracedTensor(in.graph().Reshape(in[0], shape)), TracedTensor(in[1]),
               TracedTensor(in[2]), TracedTensor(in.Named(prefix + "mean")),
               TracedTensor(in.Named(prefix + "var")), false, 0.0, in.Real("epsilon", 1e-5F)});
  return in.graph().Reshape(y, in[0].shape());
}

// The normalized input, its mean and its reciprocal deviation, over the axes from `first` on.
std::vector<Formula> Standardized(const Arguments& in, size_t first) {
  std::vector<int64_t> axes;
  for (size_t axis = first; axis < in[0].rank(); ++axis) axes.push_back(static_cast<int64_t>(axis));
  Require(!axes.empty(), "the input has too few axes");
  const Moments moments = MomentsOf(in.Compute(0), axes);
  const Formula scale = (moments.variance + in.Real("epsilon", 1e-5F))("rsqrt");
  return {moments.centered * scale, moments.mean, scale};
}

View InstanceNorm(const Arguments& in) {
  const View x = in[0];
  const Formula y = Standardized(in, 2)[0];
  const auto by_channel = [&](size_t i) {
    return AlongAxis(in.graph(), in[i], 1, x.rank()).BroadcastTo(x.shape());
  };
  return y("multiply_add", by_channel(1), by_channel(2)).As(x.dtype);
}

// ONNX's own definition takes the variance in one pass, which fails on a large mean.
View GroupNorm(const Arguments& in) {
  Graph& graph = in.graph();
  const View x = in[0];
  const int64_t groups = in.Sizes("num_groups", 1, 0)[0];
  Require(x.rank() >= 2 && groups > 0 && x.shape()[1] % groups == 0,
          "the channels are no whole groups");
  if (in.Int("stash_type", 1) != 1) throw UnsupportedError("the engine keeps statistics in f32");
  const bool is_by_group = in.opset() < 21;
  const DType dtype = is_by_group && x.dtype == DType::kF64 ? x.dtype : DType::kF32;
  const View grouped = ReshapeAxes(graph, x, 1, 1, {groups, x.shape()[1] / groups});
  const View standard = in.Onnx("InstanceNormalization",
                                {{"input", graph.Cast(grouped, dtype)},
                                 {"scale", graph.Scalar(dtype, 1)},
                                 {"B", graph.Scalar(dtype, 0)}},
                                {"epsilon"})[0];
  const View y = is_by_group ? standard : graph.Reshape(standard, x.shape());
  const auto spread = [&](size_t i) {
    return AlongAxis(graph, graph.Reshape(in[i], {in[i].layout.size()}), 1, y.rank())
        .BroadcastTo(y.shape());
  };
  return graph.Reshape(graph.Map("multiply_add", {y, spread(1), spread(2)}, x.dtype), x.shape());
}

std::vector<View> LayerNorm(const Arguments& in) {
  const View x = in[0];
  const std::vector<Formula> parts = Standardized(in, in.Axis(x.rank(), -1));
  const View bias = in.Has("B") ? in.Named("B") : in.graph().Scalar(x.dtype, 0);
  std::vector<View> results = {in.graph().Map(
      "multiply_add", {parts[0], in[1].BroadcastTo(x.shape()), bias.BroadcastTo(x.shape())},
      x.dtype)};
  if (in.Int("stash_type", 1) != 1) throw UnsupportedError("the engine keeps statistics in f32");
  for (size_t i = 1; i < std::min(in.results(), parts.size()); ++i)
    results.push_back(parts[i].As(DType::kF32));
  return results;
}

View LocalResponseNorm(const Arguments& in) {
  Graph& graph = in.graph();
  const Formula x = in.Compute(0);
  const int64_t size = in.Sizes("size", 1, 0)[0];
  Require(in[0].rank() >= 2 && size > 0, "it needs channels and a size");
  std::vector<Padding> around(in[0].rank());
  around[1] = {(size - 1) / 2, size / 2};
  const View squares = Pad(graph, x * x, around, graph.Scalar(ComputeType(in[0].dtype), 0));
  Layout windows = squares.layout.Slice(1, 0, x.shape()[1]);
  windows.shape.push_back(size);
  windows.strides.push_back(squares.layout.strides[1]);
  const Formula sums = x.With(squares.With(windows)).Reduced(Reduction::kSum, {-1}, false);
  const Formula base =
      sums * (in.Real("alpha", 1e-4F) / static_cast<double>(size)) + in.Real("bias", 1);
  return (x / base("pow", in.Real("beta", 0.75))).As(in[0].dtype);
}

View LpNorm(const Arguments& in) {
  const Formula x = in.Compute(0);
  const Formula norm = Norm(x, in.Real("p", 2), {in.Int("axis", -1)}, true);
  return (x / norm).Unless(norm("eq", 0), 0).As(in[0].dtype);
}

}  // namespace

Table LayerOps() {
  return {
      {"BatchNormalization", BatchNorm},
      {"Einsum", Einsum},
      {"Gemm", Gemm},
      {"GroupNormalization", GroupNorm},
      {"InstanceNormalization", InstanceNorm},
      {"LRN", LocalResponseNorm},
      {"LayerNormalization", LayerNorm},
      {"LpNormalization", LpNorm},
      {"MatMul", [](const Arguments& in) { return Multiply(in.graph(), in[0], in[1]); }},
  };
}

}  // namespace difftest::subject::onnx
