// Moments, norms and distances, and the normalizations that are made of them.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "reference/definitions/definitions.h"

namespace difftest::reference {
namespace {

at::ScalarType TypeAt(const Composer& c, size_t i) { return c.At(i).toTensor().scalar_type(); }
double RealAt(const Composer& c, size_t i, double absent) {
  return c.HasAt(i) ? c.At(i).toScalar().toDouble() : absent;
}
Ints AxesAt(const Composer& c, size_t i) {
  return c.At(i).isList() ? c.At(i).toIntVector() : Ints();
}

at::Tensor Dropped(const at::Tensor& x, const Ints& axes, bool keep) {
  if (keep) return x;
  return axes.empty() ? x.squeeze() : x.squeeze(axes);
}

// (self, unbiased), or (self, axes, unbiased or correction, keepdim).
Definition Spread(bool takes_root, bool gives_mean) {
  return [=](const Composer& c) {
    const Ints axes = AxesAt(c, 1);
    const Moments moments = MomentsOf(c, c.WideAt(0), axes, RealAt(c, c.At(1).isBool() ? 1 : 2, 1));
    const auto finished = [&](const at::Tensor& y) {
      return Dropped(c.Cast(y, TypeAt(c, 0)), axes, c.HasAt(3) && c.At(3).toBool());
    };
    Stack results = {finished(takes_root ? c("sqrt", {moments.variance}) : moments.variance)};
    if (gives_mean) results.emplace_back(finished(moments.mean));
    return results;
  };
}

at::Tensor Norm(const Composer& c, const at::Tensor& x, double p, const Ints& axes, bool keep) {
  const auto total = [&](const at::Tensor& terms) {
    return c("sum.dim_IntList", {terms, axes, keep});
  };
  const at::Tensor sizes = c("abs", {x});
  if (std::isinf(p) && x.numel() > 0) return c(p > 0 ? "amax" : "amin", {sizes, axes, keep});
  if (p == 0) return total(c.Cast(c("ne.Scalar", {x, 0}), x.scalar_type()));
  if (p == 1 || std::isinf(p)) return total(sizes);
  return c("pow.Tensor_Scalar", {total(c("pow.Tensor_Scalar", {sizes, p})), 1 / p});
}

// (self, order, axes, keepdim, dtype)
at::Tensor VectorNorm(const Composer& c) {
  const at::ScalarType dtype = c.HasAt(4) ? c.At(4).toScalarType() : TypeAt(c, 0);
  const at::Tensor x = c.Widen(c.Cast(c.At(0).toTensor(), dtype));
  return c.Cast(Norm(c, x, RealAt(c, 1, 2), AxesAt(c, 2), c.At(3).toBool()), dtype);
}

// (x1, x2, p, mode). PyTorch documents when it takes |a|² + |b|² − 2ab, which cancels.
at::Tensor CrossDistances(const Composer& c) {
  constexpr int64_t kMostDirectRows = 25;
  const at::Tensor a = c.WideAt(0).unsqueeze(-2);
  const at::Tensor b = c.WideAt(1).unsqueeze(-3);
  const double p = RealAt(c, 2, 2);
  const double mode = RealAt(c, 3, 0);
  if (p != 2 || mode == 2 || (mode == 0 && std::max(a.size(-3), b.size(-2)) <= kMostDirectRows))
    return c.Cast(Norm(c, c("sub.Tensor", {a, b}), p, {-1}, false), TypeAt(c, 0));
  const at::Tensor gaps = c("sub.Tensor", {a, b});
  const at::Tensor squares = c("sum.dim_IntList", {c("mul.Tensor", {gaps, gaps}), Ints{-1}});
  const double unit = UnitRoundoff(a.scalar_type() == at::kDouble ? DType::kF64 : DType::kF32);
  const at::Tensor size = (a.abs().to(at::kDouble) + b.abs()).square().sum(-1);
  c.context().allow(squares, (size * (static_cast<double>(a.size(-1) + 3) * unit))
                                 .where(size.to(a.scalar_type()).isfinite(), HUGE_VAL));
  return c.Cast(c("sqrt", {c("relu", {squares})}), TypeAt(c, 0));
}

at::Tensor PairDistances(const Composer& c) {
  const at::Tensor x = c.WideAt(0);
  const at::Tensor all =
      Norm(c, c("sub.Tensor", {x.unsqueeze(1), x}), RealAt(c, 1, 2), {-1}, false);
  return c.Cast(c("masked_select", {all, x.new_ones(all.sizes(), at::kBool).triu(1)}),
                TypeAt(c, 0));
}

// Where an op has its weight and its bias, and the shape in which they broadcast.
struct Parameters {
  size_t weight;
  size_t bias;
  Ints shape;
};

// The result, the mean and the reciprocal deviation. The input is normalized along `axes` of
// `shape`.
Stack Standardize(const Composer& c, const Ints& shape, const Ints& axes, const Parameters& at,
                  double epsilon, const Ints& statistics_shape) {
  const at::Tensor x = c.WideAt(0);
  const Moments moments = MomentsOf(c, c.Reshape(x, shape), axes);
  const at::Tensor scale = c("rsqrt", {c("add.Scalar", {moments.variance, epsilon})});
  at::Tensor y = c("mul.Tensor", {moments.centered, scale});
  // It may be x · scale − mean · scale, with the weight in the scale and the bias in the shift.
  constexpr double kRoundings = 4;
  const double unit = UnitRoundoff(x.scalar_type() == at::kDouble ? DType::kF64 : DType::kF32);
  const at::Tensor shift = (moments.mean.to(at::kDouble) * scale).abs().nan_to_num(0, 0);
  c.context().allow(y, (2 * shift + y.abs().nan_to_num(0, 0)) * (kRoundings * unit));
  y = c.Reshape(y, x.sizes().vec());
  at::ScalarType dtype = TypeAt(c, 0);
  for (const size_t i : {at.weight, at.bias}) {
    if (!c.HasAt(i)) continue;
    const at::Tensor parameter = c.Reshape(c.WideAt(i), at.shape);
    y = c(i == at.weight ? "mul.Tensor" : "add.Tensor", {y, parameter});
    if (i == at.bias) c.context().allow(y, parameter.abs().nan_to_num(0, 0) * unit);
    dtype = TypeAt(c, i);
  }
  return {c.Cast(y, TypeAt(c, 0)), c.Reshape(c.Cast(moments.mean, dtype), statistics_shape),
          c.Reshape(c.Cast(scale, dtype), statistics_shape)};
}

Ints LastAxes(size_t count) {
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), -static_cast<int64_t>(count));
  return axes;
}

// (input, shape, weight, bias, epsilon)
Stack LayerNorm(const Composer& c) {
  const Ints normalized = c.At(1).toIntVector();
  const Ints shape = c.At(0).toTensor().sizes().vec();
  Ints kept = shape;
  std::fill(kept.end() - std::ssize(normalized), kept.end(), 1);
  return Standardize(c, shape, LastAxes(normalized.size()), {2, 3, normalized}, c.At(4).toDouble(),
                     kept);
}

Parameters PerChannel(const Composer& c, size_t weight) {
  Ints shape(c.At(0).toTensor().dim() - 1, 1);
  shape[0] = -1;
  return {weight, weight + 1, shape};
}

Stack ByGroups(const Composer& c, int64_t groups, size_t weight, size_t epsilon) {
  const at::Tensor x = c.At(0).toTensor();
  if (x.numel() == 0) return {};
  return Standardize(c, {x.size(0), groups, -1}, {2}, PerChannel(c, weight),
                     c.At(epsilon).toDouble(), {x.size(0), groups});
}

Stack ByBatch(const Composer& c, size_t epsilon) {
  const at::Tensor x = c.At(0).toTensor();
  return Standardize(c, {x.size(0), x.size(1), -1}, {0, 2}, PerChannel(c, 1),
                     c.At(epsilon).toDouble(), {-1});
}

// (input, weight, bias, mean, variance, by_own_statistics, momentum, epsilon)
Definition WithStatistics(bool is_per_instance) {
  return [is_per_instance](const Composer& c) -> Stack {
    const at::Tensor x = c.At(0).toTensor();
    if (x.numel() == 0) return {};
    if (c.At(5).toBool()) return is_per_instance ? ByGroups(c, x.size(1), 1, 7) : ByBatch(c, 7);
    return {c("_native_batch_norm_legit_no_training",
              {x, c.At(1), c.At(2), c.At(3), c.At(4), 0.0, c.At(7)})};
  };
}

// (input, shape, weight, epsilon)
at::Tensor RmsNorm(const Composer& c) {
  const at::Tensor x = c.WideAt(0);
  const double usual = x.scalar_type() == at::kDouble ? std::numeric_limits<double>::epsilon()
                                                      : std::numeric_limits<float>::epsilon();
  const at::Tensor power =
      c("mean.dim", {c("mul.Tensor", {x, x}), LastAxes(c.At(1).toListRef().size()), true});
  const at::Tensor y =
      c("mul.Tensor", {x, c("rsqrt", {c("add.Scalar", {power, RealAt(c, 3, usual)})})});
  return c.Cast(c.HasAt(2) ? c("mul.Tensor", {y, c.WideAt(2)}) : y, TypeAt(c, 0));
}

// (direction, length, axis)
at::Tensor WeightNorm(const Composer& c) {
  const at::Tensor v = c.WideAt(0).unsqueeze(-1);
  Ints axes = LastAxes(v.dim());
  if (const int64_t axis = c.At(2).toInt(); axis != -1)
    axes.erase(axes.begin() + c10::maybe_wrap_dim(axis, v.dim() - 1));
  const at::Tensor scale = c("div.Tensor", {c.WideAt(1), Norm(c, v, 2, axes, true).squeeze(-1)});
  return c.Cast(c("mul.Tensor", {v.squeeze(-1), scale}), TypeAt(c, 0));
}

// (self, axis, dtype), or (self, axis, half_to_float).
template <typename Function>
Definition OverAxis(Function function) {
  return [function](const Composer& c) -> Stack {
    if (c.At(0).toTensor().numel() == 0) return {};
    const at::ScalarType dtype = c.At(2).isInt() ? c.At(2).toScalarType() : TypeAt(c, 0);
    return {
        c.Cast(function(c, c.Widen(c.Cast(c.At(0).toTensor(), dtype)), c.At(1).toInt()), dtype)};
  };
}

at::Tensor LogSoftmax(const Composer& c, const at::Tensor& x, int64_t axis) {
  const at::Tensor shifted = c("sub.Tensor", {x, c("amax", {x, Ints{axis}, true})});
  return c("sub.Tensor",
           {shifted, c("log", {c("sum.dim_IntList", {c("exp", {shifted}), Ints{axis}, true})})});
}

// (self, axes, keepdim)
Stack LogOfSumOfExp(const Composer& c) {
  const at::Tensor x = c.At(0).toTensor();
  if (x.numel() == 0) return {};
  const at::ScalarType dtype = x.is_floating_point() ? x.scalar_type() : c.context().default_float;
  // PyTorch has no kernel for it, and stores each step in the input's dtype.
  const at::Tensor y = LogSumExp(c, c.Cast(x, dtype), AxesAt(c, 1));
  return {Dropped(y, AxesAt(c, 1), c.At(2).toBool())};
}

// (self, order, axes, keepdim, dtype). With an order, that of two axes is a matrix's.
Stack NormOfVectors(const Composer& c) {
  const int64_t axes = c.HasAt(2) ? std::ssize(c.At(2).toIntVector()) : c.At(0).toTensor().dim();
  if (c.HasAt(1) && (axes != 1 || c.At(1).isString())) return {};
  return {c("linalg_vector_norm", {c.At(0), c.HasAt(1) ? c.At(1) : 2, c.At(2), c.At(3), c.At(4)})};
}

}  // namespace

Moments MomentsOf(const Composer& c, const at::Tensor& x, const Ints& axes, double correction) {
  const at::Tensor mean = c("mean.dim", {x, axes, true});
  const at::Tensor centered = c("sub.Tensor", {x, mean});
  const at::Tensor squares =
      c("sum.dim_IntList", {c("pow.Tensor_Scalar", {centered, 2}), axes, true});
  const int64_t count = x.numel() / std::max<int64_t>(mean.numel(), 1);
  return {mean, centered,
          c("div.Scalar", {squares, std::max(static_cast<double>(count) - correction, 0.0)})};
}

at::Tensor LogSumExp(const Composer& c, const at::Tensor& x, const Ints& axes) {
  // Any shift gives the same value, so LibTorch's own maximum serves as an exact one.
  const at::Tensor shift = x.amax(axes, true).nan_to_num(0, 0, 0);
  const at::Tensor sum =
      c("sum.dim_IntList", {c("exp", {c("sub.Tensor", {x, shift})}), axes, true});
  return c("add.Tensor", {c("log", {sum}), shift});
}

at::Tensor SoftmaxOfMasked(const Composer& c, const at::Tensor& x, int64_t axis) {
  at::Tensor y = c("softmax.int", {x, axis});
  if (!x.eq(-HUGE_VAL).all(axis).any().item<bool>()) return y;
  // The mask is shadowed too, since a row may be blind only by LibTorch's own overflow.
  return c("masked_fill.Scalar",
           {y, c("all.dim", {c("eq.Scalar", {x, -HUGE_VAL}), axis, true}), 0});
}

CompositeTable NormalizationDefinitions() {
  return {
      {"_cdist_forward", CrossDistances},
      {"_log_softmax", OverAxis(LogSoftmax)},
      {"_native_batch_norm_legit", WithStatistics(false)},
      {"_native_batch_norm_legit.no_stats", [](const Composer& c) { return ByBatch(c, 5); }},
      {"_pdist_forward", PairDistances},
      {"_safe_softmax", OverAxis(SoftmaxOfMasked)},
      {"_weight_norm", WeightNorm},
      {"batch_norm",
       [](const Composer& c) { return c.At(5).toBool() ? WithStatistics(false)(c) : Stack(); }},
      {"cdist", CrossDistances},
      {"group_norm", [](const Composer& c) { return ByGroups(c, c.At(1).toInt(), 2, 4); }},
      {"instance_norm", WithStatistics(true)},
      {"layer_norm", LayerNorm},
      {"linalg_norm", NormOfVectors},
      {"linalg_vector_norm", VectorNorm},
      {"log_softmax.int", OverAxis(LogSoftmax)},
      {"logsumexp", LogOfSumOfExp},
      {"native_batch_norm", WithStatistics(false)},
      {"native_group_norm", [](const Composer& c) { return ByGroups(c, c.At(6).toInt(), 1, 7); }},
      {"native_layer_norm", LayerNorm},
      {"rms_norm", RmsNorm},
      {"std", Spread(true, false)},
      {"std_mean", Spread(true, true)},
      {"var", Spread(false, false)},
      {"var_mean", Spread(false, true)},
  };
}

}  // namespace difftest::reference
