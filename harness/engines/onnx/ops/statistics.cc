// Variances, distances, rankings, and the norms that ONNX has no op for.

#include <cmath>

#include "harness/engines/onnx/translation.h"

namespace difftest::harness::to_onnx {
namespace {

using enum DType;

Ints ReducedAxes(const Translation& c) { return c.RankOf("self") == 0 ? Ints() : c.List("dim"); }

Rule Truth(bool needs_all) {
  return [needs_all](const Translation& c) {
    Wire x = c.As("self", kBool);
    if (c.Has("dim") && c.List("dim").empty()) return x;
    const Wire marks = c.Cast(needs_all ? c.Test("Not", {x}) : x, kI32);
    const Wire none =
        c.Equals(c.Reduce("ReduceSum", marks, ReducedAxes(c), c.Int("keepdim") != 0), 0);
    return needs_all ? none : c.Test("Not", {none});
  };
}

// Along `dim`, which a scalar has too.
Wires Ranked(const Translation& c, int64_t count, bool is_descending) {
  if (c.RankOf("self") == 0) return {c["self"], c.Number(kI64, 0)};
  return c.Node("TopK", {c["self"], c.Numbers({count})},
                {{"axis", c.Int("dim", -1)}, {"largest", is_descending ? 1 : 0}},
                {c.dtype(), kI64});
}

Wires Sort(const Translation& c) {
  const int64_t rank = c.RankOf("self");
  return Ranked(c, rank == 0 ? 1 : c.shape()[Wrapped(c.Int("dim", -1), rank)],
                c.Int("descending") != 0);
}

Rule Extreme(const std::string& type) {
  return [type](const Translation& c) -> Wires {
    if (c.RankOf("self") == 0) return {c["self"], c.Number(kI64, 0)};
    const Attributes axis = {{"axis", c.Int("dim")}};
    const Wire places = c(type, {c["self"]}, axis, kI64);
    return {c.Reshape(c("GatherElements", {c["self"], places}, axis), c.shape()),
            c.Reshape(places, c.shape())};
  };
}

struct Moments {
  Wire mean;
  Wire centered;
  Wire squares;  // Their sum.
};

Moments MomentsOf(const Translation& c, const Wire& x, const Ints& axes) {
  const Wire mean = c.Reduce("ReduceMean", x, axes, true);
  const Wire centered = c("Sub", {x, mean});
  return {mean, centered, c.Reduce("ReduceSumSquare", centered, axes, true)};
}

Wire Variance(const Translation& c) {
  const int64_t all = ElementCount(c.ShapeOf("self"));
  if (all == 0) c.Refuse("ONNX does not define the mean of nothing");
  const int64_t count = all / ElementCount(c.shape());
  const double freedom = static_cast<double>(count) - c.Real("correction", c.Real("unbiased", 1));
  const Wire squares = MomentsOf(c, c.As("self", Wide(c.dtype())), ReducedAxes(c)).squares;
  return c.Reshape(c.With("Div", squares, std::max(freedom, 0.0)), c.shape());
}

// Over those axes of the input in that shape, with a weight and a bias for each channel. Gives the
// means and the inverse deviations too.
Wires Normalized(const Translation& c, const Shape& shape, const Ints& axes) {
  if (ElementCount(shape) == 0) c.Refuse("ONNX does not define the mean of nothing");
  const DType dtype = Wide(c.dtype());
  const auto [mean, centered, squares] = MomentsOf(c, c.Reshape(c.As("input", dtype), shape), axes);
  int64_t count = 1;
  for (const int64_t axis : axes) count *= shape[axis];
  const Wire variance = c.With("Div", squares, static_cast<double>(count));
  const Wire inverse = c("Reciprocal", {c("Sqrt", {c.With("Add", variance, c.Real("eps", 1e-5))})});
  Wire y = c.Reshape(c("Mul", {centered, inverse}), c.shape());
  Shape channels(c.shape().size() - 1, 1);
  channels[0] = c.shape()[1];
  if (c.Has("weight")) y = c("Mul", {y, c.Parameter("weight", dtype, channels)});
  if (c.Has("bias")) y = c("Add", {y, c.Parameter("bias", dtype, channels)});
  Wires results = {y};
  for (size_t i = 1; i < c.step().results.size(); ++i)
    results.push_back(c.Reshape(i == 1 ? mean : inverse, c.VariableOf(c.step().results[i]).shape));
  return results;
}

Shape InGroups(const Shape& shape, int64_t groups) {
  return {shape[0], groups,
          ElementCount({shape.begin() + 1, shape.end()}) / std::max<int64_t>(groups, 1)};
}

Wires GroupNorm(const Translation& c) {
  return Normalized(c, InGroups(c.shape(), c.Int("group", c.Int("num_groups"))), {2});
}

Wires InstanceNorm(const Translation& c) {
  if (c.Int("use_input_stats") == 0 || c.Has("running_mean"))
    c.Refuse("difftest has no translation of it with running statistics");
  return Normalized(c, InGroups(c.shape(), c.shape()[1]), {2});
}

Wire RmsNorm(const Translation& c) {
  const Wire x = c.As("input", Wide(c.dtype()));
  Ints axes = Axes(std::ssize(c.List("normalized_shape")));
  for (int64_t& axis : axes) axis -= std::ssize(axes);
  const Wire mean = c.Reduce("ReduceMean", c.With("Pow", x, 2), axes, true);
  const double epsilon = c.Real("eps", 2 * UnitRoundoff(x.dtype));
  const Wire y = c("Div", {x, c("Sqrt", {c.With("Add", mean, epsilon)})});
  return c.Has("weight") ? c("Mul", {y, c.Parameter("weight", x.dtype)}) : y;
}

// Of the last axis.
Wire Norm(const Translation& c, const Wire& x) {
  const double p = c.Real("p", 2);
  const auto over = [&](const std::string& type, const Wire& y) {
    return c.Reduce(type, y, {-1}, false);
  };
  if (p == 1 || p == 2) return over(p == 1 ? "ReduceL1" : "ReduceL2", x);
  const Wire size = c("Abs", {x});
  if (std::isinf(p)) return over("ReduceMax", size);
  if (p == 0) return over("ReduceSum", c.With("Min", c("Ceil", {size}), 1));
  return c.With("Pow", over("ReduceSum", c.With("Pow", size, p)), 1 / p);
}

Wire CrossDistances(const Translation& c) {
  const auto with_axis = [&](std::string_view name, int64_t axis) {
    return c("Unsqueeze", {c.As(name, Wide(c.dtype())), c.Numbers({axis})});
  };
  return Norm(c, c("Sub", {with_axis("x1", -2), with_axis("x2", -3)}));
}

Wire PairDistances(const Translation& c) {
  Ints firsts;
  Ints seconds;
  for (int64_t i = 0; i < c.ShapeOf("self")[0]; ++i) {
    for (int64_t k = i + 1; k < c.ShapeOf("self")[0]; ++k) {
      firsts.push_back(i);
      seconds.push_back(k);
    }
  }
  const auto rows = [&](const Ints& indices) {
    return c("Gather", {c["self"], c.Numbers(indices)});
  };
  return Norm(c, c("Sub", {rows(firsts), rows(seconds)}));
}

}  // namespace

RuleTable StatisticsRules() {
  return {
      {"aten._cdist_forward aten.cdist", CrossDistances},
      {"aten._native_batch_norm_legit.no_stats",
       [](const Translation& c) {
         return Normalized(c, InGroups(c.shape(), c.shape()[1]), {0, 2});
       }},
      {"aten._pdist_forward", PairDistances},
      {"aten.all aten.all.dim aten.all.dims", Truth(true)},
      {"aten.any aten.any.dim aten.any.dims", Truth(false)},
      {"aten.group_norm aten.native_group_norm", GroupNorm},
      {"aten.instance_norm", InstanceNorm},
      {"aten.max.dim", Extreme("ArgMax")},
      {"aten.min.dim", Extreme("ArgMin")},
      {"aten.rms_norm", RmsNorm},
      {"aten.sort aten.sort.stable", Sort},
      {"aten.topk",
       [](const Translation& c) { return Ranked(c, c.Int("k"), c.Int("largest", 1) != 0); }},
      {"aten.var.correction aten.var.dim", Variance},
  };
}

}  // namespace difftest::harness::to_onnx
