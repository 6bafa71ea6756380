#include "reference/bounds/float8.h"

#include <cmath>

#include "reference/bounds/elements.h"

namespace difftest::reference {
namespace {

using Conversion = double (*)(double);

template <typename Code>
double Through(double x) {
  return static_cast<float>(Code(static_cast<float>(x)));
}

// LibTorch's own, which says what a value out of range becomes.
Conversion CastTo(at::ScalarType type) {
  if (type == at::kFloat8_e4m3fn) return Through<at::Float8_e4m3fn>;
  if (type == at::kFloat8_e4m3fnuz) return Through<at::Float8_e4m3fnuz>;
  if (type == at::kFloat8_e5m2) return Through<at::Float8_e5m2>;
  return type == at::kFloat8_e5m2fnuz ? Through<at::Float8_e5m2fnuz> : Through<at::Float8_e8m0fnu>;
}

double ErrorOfCode(Conversion cast, double y, double error) {
  if (error == 0 || !std::isfinite(error)) return error;
  const double code = std::abs(cast(y));
  const double inner = std::abs(cast(std::max(std::abs(y) - error, 0.0)));
  const double outer = std::abs(cast(std::abs(y) + error));
  if (!std::isfinite(outer)) return std::isfinite(inner) ? HUGE_VAL : 0;
  const double across_zero = error > std::abs(y) ? cast(error - std::abs(y)) : 0;
  return std::max(outer - code, code - inner + across_zero);
}

}  // namespace

bool MakesCodes(const Call& call) {
  const at::ScalarType type = call.result().scalar_type();
  const auto is_other_float = [&](const Operand& x) {
    return x.native.is_floating_point() && x.native.scalar_type() != type;
  };
  return c10::isFloat8Type(type) &&
         (!call.Is(Trait::kPicks) || call.Any(is_other_float) ||
          !call.Any([&](const Operand& x) { return x.native.scalar_type() == type; }));
}

Estimate AsCodes(const Call& call, const Estimate& unrounded) {
  const Conversion cast = CastTo(call.result().scalar_type());
  const at::Tensor y = DenseLike(unrounded.value, unrounded.value);
  const auto* values = y.const_data_ptr<double>();
  Estimate codes = {.value = Generate(y, [&](int64_t i) { return cast(values[i]); }),
                    .products = unrounded.products,
                    .steps = unrounded.steps,
                    .is_bounded = unrounded.is_bounded};
  if (!codes.is_bounded) return codes;
  codes.error = [cast, y, values, before = unrounded.error](Tier tier) {
    if (!before) return y.new_zeros(y.sizes());
    const at::Tensor errors = before(tier).contiguous();
    return Generate(y, [&, e = errors.const_data_ptr<double>()](int64_t i) {
      return ErrorOfCode(cast, values[i], e[i]);
    });
  };
  if (unrounded.replay) {
    codes.replay = [cast, y, before = unrounded.replay](int64_t i) {
      return ErrorOfCode(cast, y.const_data_ptr<double>()[i], before(i));
    };
  }
  return codes;
}

}  // namespace difftest::reference
