// Ops that round nothing. On exact operands, LibTorch's own result is the oracle.

#include <ATen/ops/result_type.h>

#include <algorithm>
#include <array>
#include <cmath>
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

// The first operand, or for copy the second, in the result's dtype.
Rule Cast(size_t source) {
  return [source](const Call& call) -> Estimate {
    const Operand x = call.At(source);
    const at::Tensor& result = call.result();
    const bool is_bool = result.scalar_type() == at::kBool;
    const bool truncates = x.native.is_floating_point() && !result.is_floating_point() && !is_bool;
    if (x.estimate.is_exact() && !truncates) return {};
    if (x.native.dtype() == result.dtype() && x.native.numel() == result.numel()) {
      Estimate same = x.estimate;
      same.products = same.steps = 0;  // They are counted again from the operands.
      return same;
    }

    const at::Tensor value = x.Value().to(at::kDouble).expand(result.sizes());
    at::Tensor error = x.Error().expand(result.sizes());
    if (is_bool) {
      error = (value.abs() <= error).logical_and(error > 0).to(at::kDouble);
    } else if (truncates) {
      // C++ leaves a cast of NaN, or of a value out of range, undefined.
      const double range = std::ldexp(1.0, 8 * static_cast<int>(result.itemsize()));
      const double lowest = result.is_signed() ? -range / 2 : 0;
      const at::Tensor low = (value - error).trunc();
      const at::Tensor high = (value + error).trunc();
      error = (high - low).where((low >= lowest).logical_and(high < lowest + range), kAnything);
    } else if (result.is_floating_point()) {
      error = error + call.unit() * value.abs().nan_to_num(0, 0, 0);
    }
    return {.value = call.Oracle(), .error = Fixed(error)};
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
      {"contiguous", Cast(0)},
      {"copy", Cast(1)},
      {"dropout",
       [](const Call& call) { return call[2].toBool() ? Unbounded(call) : Cast(0)(call); }},
      {"embedding", Selection({0})},
      {"fill", Cast(1)},
      {"flatten", Cast(0)},
      {"lift_fresh_copy", Cast(0)},
      {"masked_fill", Selection({0, 2})},
      {"max_pool2d", Largest},
      {"repeat", Selection({0})},
      {"reshape", Cast(0)},
      {"to", Cast(0)},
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
