// Extremes and sorts, and the indices that say where their elements were.

#include <ATen/ops/cat.h>

#include <cmath>

#include "ir/format.h"
#include "ir/op_name.h"
#include "reference/bounds/rules.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

struct Ordering {
  std::optional<int64_t> axis;  // Or all elements.
  bool is_descending;
  bool is_stable;  // Of two equal elements the earlier has to come first.
};

// Where two elements' intervals overlap, either may come first.
Estimate BoundIndices(const Call& call, const Ordering& ordering) {
  const Operand operand = call.At(0);
  if (operand.native.dim() == 0 || (ordering.is_stable && call.is_exact())) return {};
  const auto rows = [&](const at::Tensor& x) { return ordering.axis ? x : x.flatten(); };
  const int64_t axis = ordering.axis.value_or(0);
  const at::Tensor sorted =
      std::get<0>(rows(operand.Value()).to(at::kDouble).sort(axis, ordering.is_descending));
  const at::Tensor reach = 2 * rows(operand.Error()).amax(axis, true);
  at::Tensor is_apart = sorted.diff(1, axis).abs() > reach;
  if (ordering.is_stable) is_apart = is_apart.logical_or(reach == 0);
  const at::Tensor end = reach.new_ones(reach.sizes(), at::kBool);
  const at::Tensor is_alone = at::cat({end, is_apart}, axis)
                                  .logical_and(at::cat({is_apart, end}, axis))
                                  .slice(axis, 0, call.result().numel() / reach.numel());
  return {.value = call.Oracle(),
          .error = Fixed(sorted.new_full(is_alone.sizes(), HUGE_VAL).masked_fill(is_alone, 0))};
}

// For an op that gives the indices last, after the values if it gives those too.
Rule Ranked(Ordering (*ordering_of)(const Call&)) {
  return [ordering_of](const Call& call) {
    const bool gives_values = call.result_index() == 0 && !call.name().starts_with("aten.arg");
    return gives_values ? Monotone({0})(call) : BoundIndices(call, ordering_of(call));
  };
}

// PyTorch documents that the first extreme is named.
template <bool kIsLargest>
Ordering OfExtreme(const Call& call) {
  return {call["dim"].toOptional<int64_t>(), kIsLargest, true};
}

Ordering OfSort(const Call& call) {
  return {call["dim"].toInt(), call["descending"].toBool(),
          call.Has("stable") && call["stable"].toBool()};
}

Estimate TopK(const Call& call) {
  const auto sorted = Ranked(
      [](const Call& c) { return Ordering{c["dim"].toInt(), c["largest"].toBool(), false}; });
  if (!IsUnsortedTopK(call)) return sorted(call);
  return FreeWhere(call, {.value = call.Oracle()}, call.result().new_ones({}, at::kBool));
}

// A window that holds a NaN, or nothing above the lowest value, may name any pixel.
Estimate MaxPool(const Call& call) {
  if (call.result_index() == 0) return Monotone({0})(call);
  if (!call.is_exact()) return Unbounded(call);
  Call of_values = call;
  of_values.SetResult(call.result(), 0, 0);
  const at::Tensor values = of_values.Run({});
  const double lowest = values.is_floating_point()
                            ? -HUGE_VAL
                            : RangeOf(DTypeOf(values).value_or(DType::kI64)).lowest;
  return FreeWhere(call, {}, values.to(at::kDouble).gt(lowest).logical_not());
}

}  // namespace

bool IsUnsortedTopK(const Call& call) {
  return call.name() == "aten.topk" && !call["sorted"].toBool() && call["k"].toInt() > 1;
}

std::optional<RankedAxis> RankedAxisOf(const Call& call) {
  const std::string_view stem = StemOf(call.name());
  if (call.result_index() == 0 && !stem.starts_with("arg")) return std::nullopt;
  const at::IntArrayRef sizes = call.At(0).native.sizes();
  const auto from = [&](int64_t axis) { return c10::multiply_integers(sizes.slice(axis)); };
  if (const size_t pool = stem.find("pool"); pool != std::string_view::npos)
    return RankedAxis{from(std::ssize(sizes) - (stem[pool + 4] - '0')), 1, true};
  std::optional<int64_t> given;
  if (stem == "topk") {
    given = call["dim"].toInt();
  } else {
    given = (stem.ends_with("sort") ? OfSort(call) : OfExtreme<true>(call)).axis;
  }
  if (!given || sizes.empty()) return RankedAxis{from(0), 1, false};
  const int64_t axis = c10::maybe_wrap_dim(*given, std::ssize(sizes));
  return RankedAxis{sizes[axis], from(axis + 1), false};
}

// An element that cannot win brings no error.
Rule Monotone(const std::vector<size_t>& data) {
  return [data](const Call& call) -> Estimate {
    if (call.is_exact()) return {};
    const at::Tensor value = call.Oracle();
    const auto moved = [&](double side) {
      Call::Replacements ends;
      for (const size_t i : data) ends[i] = call.At(i).Value() + call.At(i).Error() * side;
      return (call.Run(ends) - value.to(at::kDouble)) * side;
    };
    return {.value = value, .error = Fixed(moved(1).maximum(moved(-1)).nan_to_num(0, HUGE_VAL))};
  };
}

RuleTable OrderRules() {
  RuleTable rules = {
      {"amax", Monotone({0})},
      {"amin", Monotone({0})},
      {"argmax", Ranked(OfExtreme<true>)},
      {"argmin", Ranked(OfExtreme<false>)},
      {"argsort", Ranked(OfSort)},
      {"max", Monotone({0})},
      {"max.dim", Ranked(OfExtreme<true>)},
      {"min", Monotone({0})},
      {"min.dim", Ranked(OfExtreme<false>)},
      {"sort", Ranked(OfSort)},
      {"topk", TopK},
  };
  for (const int count : {1, 2, 3}) {
    rules.emplace_back(Format("adaptive_max_pool{}d", count), MaxPool);
    rules.emplace_back(Format("max_pool{}d", count), MaxPool);
    rules.emplace_back(Format("max_pool{}d_with_indices", count), MaxPool);
  }
  return rules;
}

}  // namespace difftest::reference
