// Ops that round nothing. On exact operands, LibTorch's own result is the oracle.

#include <algorithm>
#include <cmath>
#include <limits>

#include "reference/bounds/rules.h"

namespace difftest::reference {
namespace {

constexpr double kAnything = std::numeric_limits<double>::infinity();

// Each element of the result is an element of one of the `data` operands, or the largest of some.
// So the same op, run on their errors, gives its error. The other operands say which element.
Rule Selection(const std::vector<size_t>& data) {
  return [data](const Call& call) -> Estimate {
    if (call.is_exact()) return {};
    Call::Replacements errors;
    for (size_t i = 0; i < call.size(); ++i) {
      const std::vector<Operand>& tensors = call.All(i);
      if (std::ranges::count(data, i) > 0) {
        errors[i] = call[i].isScalar() ? c10::IValue(call.At(i).Error().item<double>())
                                       : call.Mapped(i, [](const Operand& x) { return x.Error(); });
      } else if (std::ranges::any_of(tensors, [](const Operand& x) {
                   return x.has_error() && x.Error().any().item<bool>();
                 })) {
        return Unbounded(call);
      }
    }
    return {.value = call.Oracle(), .error = Fixed(call.Run(errors).to(at::kDouble))};
  };
}

// Its operands give it only a shape or a dtype.
Estimate Creation(const Call& /*call*/) { return {}; }

// Where an interval straddles the step, either side is right.
Estimate Comparison(const Call& call) {
  if (call.is_exact()) return {};
  const Operand a = call.At(0);
  const Operand b = call.At(1);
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
      same.products = 0;  // They are counted again from the operands.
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

RuleTable ExactRules() {
  RuleTable rules = {
      {"_to_copy", Cast(0)},
      {"amax", Selection({0})},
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
      {"max_pool2d", Selection({0})},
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
  for (const char* name : {"full", "full_like", "new_ones", "new_zeros", "ones", "ones_like",
                           "scalar_tensor", "zero", "zeros", "zeros_like"}) {
    rules.emplace_back(name, Creation);
  }
  // With a fractional start or step, it rounds.
  rules.emplace_back("arange", [](const Call& call) {
    return std::ranges::any_of(call.arguments(), &c10::IValue::isDouble) ? Unbounded(call)
                                                                         : Estimate();
  });
  return rules;
}

}  // namespace difftest::reference
