// Ops that round nothing. On exact operands, LibTorch's own result is the oracle.

#include <ATen/ops/arange.h>
#include <ATen/ops/result_type.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "reference/bounds/rules.h"

#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

// Where an interval straddles the step, either side is right.
Estimate Comparison(const Call& call) {
  if (call.is_exact()) return {};
  const at::Tensor left = call.At(0).native;
  const at::ScalarType dtype = call[1].isTensor() ? at::result_type(left, call[1].toTensor())
                                                  : at::result_type(left, call[1].toScalar());
  const Operand a = call.Promoted(0, dtype);
  const Operand b = call.Promoted(1, dtype);
  const at::Tensor gap = (a.Value().to(at::kDouble) - b.Value().to(at::kDouble)).abs();
  const at::Tensor reach = a.Error() + b.Error();
  // Two infinities have no gap, and one of them may be anything.
  const at::Tensor straddles = (gap <= reach).logical_and(reach > 0).logical_or(reach.isinf());
  return {.value = call.Oracle(), .error = Fixed(straddles.to(at::kDouble))};
}

// The first operand, or for copy the second, in the result's dtype.
Rule Cast(size_t source) {
  return [source](const Call& call) -> Estimate {
    const Operand x = call.At(source);
    const at::Tensor& result = call.result();
    const at::ScalarType from = x.native.scalar_type();
    const at::ScalarType to = result.scalar_type();
    if (from != to && (!c10::isFloatingType(from) || !c10::isFloatingType(to)))
      return BoundIntegerCast(call, source);
    const bool narrows = from != to && !CastsExactly(from, to) && call[source].isTensor();
    if (x.estimate.is_exact() && !narrows) return {};

    // From f64, PyTorch rounds to f32 on the way to f16 or bf16.
    const bool rounds_twice = from == at::kDouble && c10::isReducedFloatingType(to);
    Estimate same = x.estimate;
    if (!same.is_exact()) same.value = x.Value();
    if (x.native.numel() != result.numel() || rounds_twice) {
      const at::Tensor first =
          x.Value().abs().nan_to_num(0, 0, 0) * (rounds_twice ? call.unit() : 0);
      same = {.value = call.Oracle(), .error = Fixed((x.Error() + first).expand(result.sizes()))};
    } else if (same.is_exact()) {
      same.value = call.Oracle();
    }
    same.products = same.steps = 0;  // They are counted again from the operands.
    same.is_unrounded = narrows;
    return same;
  };
}

// (end), (start, end) or (start, end, step). Each element is start + i · step.
Estimate Arange(const Call& call) {
  if (!call.result().is_floating_point()) return {};
  const bool has_start = call.name() != "aten.arange";
  const double start = has_start ? call[0].toScalar().toDouble() : 0;
  const double step = call.Has("step") ? call.Number("step") : 1;
  const at::Tensor offsets = at::arange(call.result().numel(), at::kDouble) * step;
  if (start == std::trunc(start) && step == std::trunc(step)) return {.value = offsets + start};
  return {.value = offsets + start,
          .error = Fixed((offsets.abs() + std::abs(start)) * (3 * call.unit()))};
}

Estimate Undefined(const Call& call) {
  return FreeWhere(call, {}, call.result().new_ones({}, at::kBool));
}

Estimate ExactOnExact(const Call& call) { return call.is_exact() ? Estimate() : Unbounded(call); }

// any and all, of the elements that are surely true and of those that may be.
Estimate Quantifier(const Call& call) {
  if (call.is_exact()) return {};
  const at::Tensor size = call.At(0).Value().to(at::kDouble).abs();
  const at::Tensor error = call.At(0).Error();
  const at::Tensor is_true = size.ne(0);
  const at::Tensor is_unsure = size.gt(error).logical_not().logical_and(error.gt(0));
  return {.value = call.Oracle(),
          .error = Fixed(call.Run({{0, is_true.logical_or(is_unsure)}})
                             .ne(call.Run({{0, is_true.logical_and(~is_unsure)}}))
                             .to(at::kDouble))};
}

Estimate Dropout(const Call& call) {
  if (!call.Has("train") || call["train"].toBool()) return Unbounded(call);
  return call.result_index() == 0 ? Cast(0)(call) : Estimate();
}

}  // namespace

// The same op, run on the errors of the data, gives its error. The other operands say which
// element.
Rule Selection(const std::vector<size_t>& data) {
  return [data](const Call& call) -> Estimate {
    // A fused kernel may go on from a number as it was given.
    const auto stays_wide = [&](size_t i) {
      return call.profile().keeps_excess_precision && i < call.size() && call[i].isDouble() &&
             c10::isReducedFloatingType(call.result().scalar_type()) &&
             call.Promoted(i).has_error();
    };
    if (call.is_exact() && std::ranges::none_of(data, stays_wide)) return {};
    Call::Replacements errors;
    Call::Replacements flipped;  // A mask, with every element that could be either inverted.
    for (size_t i = 0; i < call.size(); ++i) {
      if (std::ranges::count(data, i) > 0) {
        errors[i] = call[i].isScalar() ? c10::IValue(call.Promoted(i).Error().item<double>())
                                       : call.Mapped(i, [](const Operand& x) { return x.Error(); });
      } else if (std::ranges::any_of(call.All(i), &Operand::has_error)) {
        // Only these have a mask whose elements each decide for themselves.
        if (!call.name().starts_with("aten.where") && !call.name().starts_with("aten.masked_fill"))
          return Unbounded(call);
        flipped[i] = call.At(i).Value().logical_xor(call.At(i).Error());
      }
    }
    const at::Tensor value = call.Oracle();
    at::Tensor error = call.Run(errors).to(at::kDouble);
    if (!flipped.empty()) {
      const at::Tensor other = call.Oracle(flipped).to(at::kDouble);
      errors.merge(flipped);
      error = error.maximum((other - value).abs().nan_to_num(0, HUGE_VAL) + call.Run(errors));
    }
    return {.value = value, .error = Fixed(error)};
  };
}

RuleTable ExactRules() {
  RuleTable rules = {
      {"__lshift__", ExactOnExact},
      {"__rshift__", ExactOnExact},
      {"_to_copy", Cast(0)},
      {"all", Quantifier},
      {"any", Quantifier},
      {"arange", Arange},
      {"clone", Cast(0)},
      {"constant_pad_nd", Selection({0, 2})},
      {"contiguous", Cast(0)},
      {"copy", Cast(1)},
      {"dropout", Dropout},
      {"fill", Cast(1)},
      {"flatten", Cast(0)},
      {"lift_fresh_copy", Cast(0)},
      {"masked_fill", Selection({0, 2})},
      {"native_dropout", Dropout},
      {"nonzero", ExactOnExact},
      {"pad", Selection({0, 3})},
      {"reshape", Cast(0)},
      {"to", Cast(0)},
      {"unflatten", Cast(0)},
      {"where.Scalar", Selection({1, 2})},
      {"where.ScalarOther", Selection({1, 2})},
      {"where.ScalarSelf", Selection({1, 2})},
      {"where.self", Selection({1, 2})},
  };
  for (const char* name : {"_unsafe_index",
                           "cat",
                           "embedding",
                           "flip",
                           "gather",
                           "im2col",
                           "index",
                           "index_select",
                           "masked_select",
                           "pixel_shuffle",
                           "pixel_unshuffle",
                           "reflection_pad1d",
                           "reflection_pad2d",
                           "reflection_pad3d",
                           "repeat",
                           "repeat_interleave.self_int",
                           "replication_pad1d",
                           "replication_pad2d",
                           "replication_pad3d",
                           "roll",
                           "stack",
                           "tile",
                           "tril",
                           "triu"})
    rules.emplace_back(name, Selection({0}));
  for (const char* name : {"empty", "empty_like", "empty_strided", "new_empty"})
    rules.emplace_back(name, Undefined);
  for (const char* name : {"eq", "ne", "lt", "le", "gt", "ge"})
    rules.emplace_back(name, Comparison);
  return rules;
}

}  // namespace difftest::reference
