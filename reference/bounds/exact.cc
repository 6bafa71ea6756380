// Ops that round nothing. On exact operands, LibTorch's own result is the oracle.

#include <ATen/ops/cat.h>
#include <ATen/ops/result_type.h>

#include <algorithm>
#include <array>
#include <limits>

#include "reference/bounds/rules.h"

namespace difftest::reference {
namespace {

constexpr double kAnything = std::numeric_limits<double>::infinity();

constexpr std::array<std::string_view, 10> kCreators = {
    "full",      "full_like",     "new_ones", "new_zeros", "ones",
    "ones_like", "scalar_tensor", "zero",     "zeros",     "zeros_like"};

// Each element of the result is an element of one of the `data` operands, so the same op, run on
// their errors, gives its error. The other operands say which element.
Rule Selection(const std::vector<size_t>& data) {
  return [data](const Call& call) -> Estimate {
    if (call.is_exact()) return {};
    Call::Replacements errors;
    Call::Replacements flipped;  // A mask, with every element that could be either inverted.
    for (size_t i = 0; i < call.size(); ++i) {
      if (std::ranges::count(data, i) > 0) {
        errors[i] = call[i].isScalar() ? c10::IValue(call.Promoted(i).Error().item<double>())
                                       : call.Mapped(i, [](const Operand& x) { return x.Error(); });
      } else if (std::ranges::any_of(call.All(i), &Operand::has_error)) {
        if (!call[i].isTensor() || call.At(i).native.scalar_type() != at::kBool)
          return Unbounded(call);
        flipped[i] = call.At(i).Value().logical_xor(call.At(i).Error());
      }
    }
    const at::Tensor value = call.Oracle();
    at::Tensor error = call.Run(errors).to(at::kDouble);
    if (!flipped.empty()) {
      const at::Tensor other = call.Oracle(flipped).to(at::kDouble);
      errors.merge(flipped);
      error = error.maximum((other - value).abs().nan_to_num(0, kAnything) + call.Run(errors));
    }
    return {.value = value, .error = Fixed(error)};
  };
}

// The largest of some elements of the first operand. One that cannot win brings no error.
Estimate Largest(const Call& call) {
  if (call.is_exact()) return {};
  const at::Tensor value = call.Oracle();
  const at::Tensor x = call.At(0).Value();
  const at::Tensor error = call.At(0).Error();
  const at::Tensor up = call.Run({{0, x + error}}) - value;
  const at::Tensor down = value - call.Run({{0, x - error}});
  return {.value = value, .error = Fixed(up.maximum(down).nan_to_num(0, kAnything))};
}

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
  return {.value = call.Oracle(),
          .error = Fixed((gap <= reach).logical_and(reach > 0).to(at::kDouble))};
}

// (self, k, axis, largest, sorted). Where two elements are equal, or their intervals overlap,
// either may come first.
Estimate TopK(const Call& call) {
  if (!call[4].toBool() || call.At(0).native.dim() == 0) return Unbounded(call);
  if (call.result_index() == 0) return Largest(call);
  const int64_t axis = call[2].toInt();
  const at::Tensor sorted =
      std::get<0>(call.At(0).Value().to(at::kDouble).sort(axis, call[3].toBool()));
  const at::Tensor reach = 2 * call.At(0).Error().amax(axis, true);
  const at::Tensor is_apart = sorted.diff(1, axis).abs() > reach;
  const at::Tensor end = reach.new_ones(reach.sizes(), at::kBool);
  const at::Tensor is_alone = at::cat({end, is_apart}, axis)
                                  .logical_and(at::cat({is_apart, end}, axis))
                                  .slice(axis, 0, call[1].toInt());
  return {.value = call.Oracle(),
          .error = Fixed(sorted.new_full(is_alone.sizes(), kAnything).masked_fill(is_alone, 0))};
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
    const bool narrows = c10::promoteTypes(from, to) != to && call[source].isTensor();
    if (x.estimate.is_exact() && !narrows) return {};

    // From f64, PyTorch rounds to f32 on the way to f16 or bf16.
    const bool rounds_twice = from == at::kDouble && c10::isReducedFloatingType(to);
    Estimate same = x.estimate;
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

}  // namespace

bool ReadsElements(const Operator& callee) {
  return std::ranges::none_of(kCreators, [&](std::string_view name) {
    return callee.plain_name() == "aten." + std::string(name);
  });
}

RuleTable ExactRules() {
  RuleTable rules = {
      {"_to_copy", Cast(0)},
      {"amax", Largest},
      {"cat", Selection({0})},
      {"clone", Cast(0)},
      {"constant_pad_nd", Selection({0, 2})},
      {"contiguous", Cast(0)},
      {"copy", Cast(1)},
      {"dropout",
       [](const Call& call) { return call[2].toBool() ? Unbounded(call) : Cast(0)(call); }},
      {"embedding", Selection({0})},
      {"fill", Cast(1)},
      {"flatten", Cast(0)},
      {"flip", Selection({0})},
      {"floor_divide",
       [](const Call& call) {
         return call.is_exact() && !call.result().is_floating_point() ? Estimate()
                                                                      : Unbounded(call);
       }},
      {"gather", Selection({0})},
      {"index_select", Selection({0})},
      {"lift_fresh_copy", Cast(0)},
      {"masked_fill", Selection({0, 2})},
      {"max_pool2d", Largest},
      {"repeat", Selection({0})},
      {"reshape", Cast(0)},
      {"to", Cast(0)},
      {"topk", TopK},
      {"upsample_nearest2d", Selection({0})},
      {"where.Scalar", Selection({1, 2})},
      {"where.ScalarOther", Selection({1, 2})},
      {"where.ScalarSelf", Selection({1, 2})},
      {"where.self", Selection({1, 2})},
  };
  for (const char* name : {"eq", "ne", "lt", "le", "gt", "ge"})
    rules.emplace_back(name, Comparison);
  for (const std::string_view name : kCreators)
    rules.emplace_back(name, [](const Call&) { return Estimate(); });
  // With a fractional start or step, it rounds.
  rules.emplace_back("arange", [](const Call& call) {
    return std::ranges::any_of(call.arguments(), &c10::IValue::isDouble) ? Unbounded(call)
                                                                         : Estimate();
  });
  return rules;
}

}  // namespace difftest::reference
