// ATen's moments, norms and running totals, and the normalizations that are made of them.

#include <algorithm>
#include <cmath>

#include "fuzz/builder.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

constexpr std::array kWide = {kF32, kF32, kF32, kF64};

double Epsilon(Builder& b) { return b.Pick({1e-5, 1e-5, 1e-12, 0.1}); }

Operand MaybeParameter(Builder& b, Ref x, const Shape& shape) {
  return b.OneIn(4) ? Operand() : b.Parameter(b.dtype(x), shape);
}

void Spread(Builder& b) {
  const Ref x = b.Self({kFloats, 1, 5, false});
  const int64_t results = b.op().find("mean") == std::string::npos ? 1 : 2;
  const Operand axes = b.OneIn(6) ? Operand() : b.Axes(b.rank(x));
  if (b.op().ends_with(".correction")) {
    b.Emit({x, axes, b.Pick<Operand>({kNone, 0, 0, 1, 0.5}), b.Flip()}, results);
  } else if (b.op().ends_with(".dim")) {
    b.Emit({x, axes, b.Flip(), b.Flip()}, results);
  } else {
    b.Emit({x, b.Flip()}, results);
  }
}

void VectorNorm(Builder& b) {
  const Ref x = b.Self({kFloats, 1, 5, false});
  b.Emit({x, b.Pick<Operand>({2, 2, 2.0, 1, 0, 3, 0.5, HUGE_VAL, -HUGE_VAL}),
          b.OneIn(5) ? Operand() : b.Axes(b.rank(x)), b.Flip()});
}

void AnyNorm(Builder& b) {
  const Ref x = b.Self({kFloats, 1, 5, false});
  const Operand order = b.Maybe(b.Pick<Operand>({2, 1, 3, HUGE_VAL}));
  const bool is_of_all = std::holds_alternative<std::monostate>(order) && b.Flip();
  b.Emit({x, order, is_of_all ? Operand() : Ints{b.Axis(b.rank(x))}, b.Flip()});
}

void LogSumExp(Builder& b) {
  const Ref x = b.Self({kFloats, 1, 5, false});
  b.Emit({x, b.Axes(b.rank(x)), b.Flip()});
}

void Distances(Builder& b) {
  const bool is_within = b.op() == "aten._pdist_forward";
  Shape shape = b.Sizes(is_within ? 0 : b.Between(0, 1), 3);
  shape.insert(shape.end(), {b.Size(29) + 1, b.Size(17)});
  const Ref x = b.Self({kWide, 2, is_within ? 2 : 3, false, false, shape});
  const double p = b.Pick({2.0, 2.0, 1.0, 0.0, 3.0, 0.5, HUGE_VAL});
  if (is_within) {
    // Its cost grows with the square of the rows, and a graph's value may have thousands.
    constexpr int64_t kMostRows = 128;
    shape = {std::min(b.shape(x)[0], kMostRows), b.shape(x)[1]};
    const Ref rows = shape == b.shape(x)
                         ? x
                         : b.Add("aten.slice.Tensor", {x, 0, 0, kMostRows, 1}, b.dtype(x), shape);
    b.Emit({b.Add("aten.contiguous", {rows, 0}, b.dtype(x), shape), p});
    return;
  }
  shape = b.shape(x);
  shape.end()[-2] = b.Size(9);
  b.Emit({x, b.Other(b.dtype(x), shape), p, b.Maybe(b.Between(1, 2))});
}

// A long product of any numbers but ±1 may overflow or vanish in some order.
void Product(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool, 0, 5, true, false, b.Sizes(b.Between(0, 2), 9)});
  std::vector<Operand> operands = {x};
  if (b.op() != "aten.prod") operands.emplace_back(b.Axis(std::max<int64_t>(b.rank(x), 1)));
  if (b.op() == "aten.prod.dim_int") operands.emplace_back(b.Flip());
  b.Emit(operands);
}

void RunningSum(Builder& b) {
  const Ref x = b.Self({kNumbersAndBool});
  const DType dtype = b.Pick(IsFloat(b.dtype(x)) ? DTypes(kFloats) : kNumbers);
  b.Emit({x, b.Axis(std::max<int64_t>(b.rank(x), 1)),
          b.OneIn(5) ? Operand(ScalarTypeCode(dtype)) : kNone});
}

void Quantifier(Builder& b) {
  const Ref x = b.Self({b.Flip() ? DTypes(kBools) : kNumbersAndBool, 1});
  if (b.op().ends_with(".dims")) {
    b.Emit({x, b.Weighted<Operand>({{6, b.Axes(b.rank(x))}, {1, kNone}, {1, Ints()}}), b.Flip()});
  } else if (b.op().ends_with(".dim")) {
    b.Emit({x, b.Axis(b.rank(x)), b.Flip()});
  } else {
    b.Emit({x});
  }
}

void OverAll(Builder& b) { b.Emit({b.Self({kNumbersAndBool, 0, 5, false})}); }

void LayerNorm(Builder& b) {
  const Ref x = b.Self({kFloats, 1, 5, false});
  const Shape shape = b.shape(x);
  const Shape last(shape.end() - (b.OneIn(3) ? b.Between(1, b.rank(x)) : 1), shape.end());
  std::vector<Operand> operands = {x, last, MaybeParameter(b, x, last)};
  if (b.op() == "aten.rms_norm") {
    operands.push_back(b.Maybe(Epsilon(b)));
  } else {
    operands.insert(operands.end(), {MaybeParameter(b, x, last), Epsilon(b)});
  }
  if (b.op() == "aten.layer_norm") operands.emplace_back(true);
  b.Emit(operands, b.op() == "aten.native_layer_norm" ? 3 : 1);
}

// By groups, by instance or by batch. PyTorch wants more than one element in each.
void ChannelNorm(Builder& b) {
  Shape shape = {b.Between(1, 3), 2 * b.Size(6), b.Size(17) + 1};
  if (b.Flip()) shape.push_back(b.Size(9));
  if (const std::optional<Layer> layer = b.MaybeLayer(20, kModestLayer))
    shape = {1, layer->longest(), b.Between(4, 17), b.Between(4, 17)};
  Ref x = b.Self({kFloats, 3, 5, false, false, shape});
  shape = b.shape(x);
  const Operand weight = MaybeParameter(b, x, {shape[1]});
  const Operand bias = MaybeParameter(b, x, {shape[1]});
  int64_t groups = b.Between(1, shape[1]);
  while (shape[1] % groups != 0) --groups;
  if (b.op() == "aten.group_norm") {
    b.Emit({x, groups, weight, bias, Epsilon(b), true});
  } else if (b.op() == "aten.native_group_norm") {
    x = b.Add("aten.contiguous", {x, 0}, b.dtype(x), shape);
    b.Emit({x, weight, bias, shape[0], shape[1], ElementCount({shape.begin() + 2, shape.end()}),
            groups, Epsilon(b)},
           3);
  } else if (b.op() == "aten.instance_norm") {
    const bool has_statistics = b.OneIn(4);
    const auto statistic = [&] {
      return has_statistics ? b.Parameter(b.dtype(x), {shape[1]}, true) : Operand();
    };
    b.Emit({x, weight, bias, statistic(), statistic(), !has_statistics, 0.1, Epsilon(b), true});
  } else {
    b.Emit({x, weight, bias, true, 0.1, Epsilon(b)}, 3);
  }
}

void WeightNorm(Builder& b) {
  const Ref v = b.Self({kWide, 2, 4, false});
  const int64_t axis = b.Between(0, b.rank(v) - 1);
  Shape lengths(b.rank(v), 1);
  lengths[axis] = b.shape(v)[axis];
  b.Emit({v, b.Constant(b.Data(b.dtype(v), lengths)), axis});
}

}  // namespace

OpTable AtenStatistics() {
  using enum Role;
  const std::string affine = " weight? bias?";
  OpTable ops = {
      {"aten._cdist_forward", "x1 x2 p=2 compute_mode?", Distances, kOther},
      {"aten._native_batch_norm_legit.no_stats", "input" + affine + " training momentum eps=1e-5",
       ChannelNorm, kReduction},
      {"aten._pdist_forward", "self p=2", Distances, kOther, 1},
      {"aten._weight_norm", "v g dim", WeightNorm, kOther, 1},
      {"aten.cdist", "x1 x2 p=2 compute_mode?", Distances, kOther, 1},
      {"aten.cumprod", "self dim dtype?", Product, kReduction, 1},
      {"aten.cumsum", "self dim dtype?", RunningSum, kReduction, 4},
      {"aten.group_norm", "input num_groups" + affine + " eps=1e-5 cudnn_enabled", ChannelNorm,
       kReduction},
      {"aten.instance_norm",
       "input" + affine +
           " running_mean? running_var? use_input_stats momentum eps=1e-5 cudnn_enabled",
       ChannelNorm, kReduction},
      {"aten.layer_norm", "input normalized_shape" + affine + " eps=1e-5 cudnn_enable", LayerNorm,
       kReduction, 4},
      {"aten.linalg_norm", "self ord? dim? keepdim=0 dtype?", AnyNorm, kReduction, 1},
      {"aten.linalg_vector_norm", "self ord=2 dim? keepdim=0 dtype?", VectorNorm, kReduction},
      {"aten.logsumexp", "self dim keepdim=0", LogSumExp, kReduction},
      {"aten.max", "self", OverAll, kReduction, 1},
      {"aten.min", "self", OverAll, kReduction, 1},
      {"aten.native_group_norm", "input" + affine + " N C HxW group eps=1e-5", ChannelNorm,
       kReduction},
      {"aten.native_layer_norm", "input normalized_shape" + affine + " eps=1e-5", LayerNorm,
       kReduction, 4},
      {"aten.prod", "self dtype?", Product, kReduction, 1},
      {"aten.prod.dim_int", "self dim keepdim=0 dtype?", Product, kReduction},
      {"aten.rms_norm", "input normalized_shape weight? eps?", LayerNorm, kReduction, 3},
  };
  for (const std::string name : {"aten.std", "aten.std_mean", "aten.var", "aten.var_mean"}) {
    ops.push_back({name, "self unbiased=1", Spread, kReduction, 1});
    ops.push_back({name + ".correction", "self dim? correction? keepdim=0", Spread, kReduction, 1});
    ops.push_back({name + ".dim", "self dim? unbiased=1 keepdim=0", Spread, kReduction, 1});
  }
  for (const std::string name : {"aten.all", "aten.any"}) {
    ops.push_back({name, "self", Quantifier, kReduction, 1});
    ops.push_back({name + ".dim", "self dim keepdim=0", Quantifier, kReduction, 1});
    ops.push_back({name + ".dims", "self dim? keepdim=0", Quantifier, kReduction, 1});
  }
  return WithFreeStrides(ops);
}

}  // namespace difftest::fuzz
