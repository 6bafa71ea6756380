// Pointwise ops that are others under another name, or a few of them.

#include <ATen/ops/arange.h>
#include <ATen/ops/broadcast_tensors.h>
#include <ATen/ops/result_type.h>

#include "reference/definitions/definitions.h"

namespace difftest::reference {
namespace {

at::Tensor Clamp(const Composer& c, const c10::IValue& low, const c10::IValue& high) {
  return c(low.isTensor() || high.isTensor() ? "clamp.Tensor" : "clamp", {c.At(0), low, high});
}

// Its limits are cut to whole numbers for an integer tensor.
at::Tensor HardTanh(const Composer& c) {
  if (c.At(0).toTensor().is_floating_point()) return Clamp(c, c.At(1), c.At(2));
  return Clamp(c, c.At(1).toScalar().toLong(), c.At(2).toScalar().toLong());
}

at::Tensor LeakyByChannel(const Composer& c) {
  const at::Tensor x = c.At(0).toTensor();
  Ints shape(x.dim(), 1);
  if (x.dim() > 1) shape[1] = -1;
  return c("where.self",
           {c("gt.Scalar", {x, 0}), x, c("mul.Tensor", {x, c.Reshape(c.At(1).toTensor(), shape)})});
}

at::Tensor Gated(const Composer& c) {
  const int64_t axis = c.At(1).toInt();
  const at::Tensor x = c.WideAt(0);
  const int64_t half = x.size(axis) / 2;
  return c.Cast(
      c("mul.Tensor", {x.narrow(axis, 0, half), c("sigmoid", {x.narrow(axis, half, half)})}),
      c.At(0).toTensor().scalar_type());
}

at::Tensor Mish(const Composer& c) {
  const at::Tensor x = c.WideAt(0);
  return c.Cast(c("mul.Tensor", {x, c("tanh", {c("softplus", {x, 1, 40})})}),
                c.At(0).toTensor().scalar_type());
}

at::Tensor LogSigmoid(const Composer& c) {
  return c("neg", {c("softplus", {c("neg", {c.At(0)}), 1, 40})});
}

Definition IgnoringNaN(std::string_view extreme) {
  return [extreme](const Composer& c) {
    const auto or_else = [&](size_t i) {
      return c("where.self", {c("isnan", {c.At(i)}), c.At(1 - i), c.At(i)});
    };
    return c(extreme, {or_else(0), or_else(1)});
  };
}

at::Tensor LogAddExp(const Composer& c) {
  const at::ScalarType dtype = at::result_type(c.At(0).toTensor(), c.At(1).toTensor());
  const auto wide = [&](size_t i) { return c.Widen(c.Cast(c.At(i).toTensor(), dtype)); };
  const at::Tensor both = c("stack", {at::broadcast_tensors({wide(0), wide(1)}), 0});
  return c.Cast(LogSumExp(c, both, {0}).squeeze(0), dtype);
}

// (self, other, rtol, atol, equal_nan)
at::Tensor IsClose(const Composer& c) {
  const at::ScalarType own = c.At(0).toTensor().scalar_type();
  const at::ScalarType dtype = c10::isFloatingType(own) ? own : c.context().default_float;
  const at::Tensor a = c.Cast(c.At(0).toTensor(), dtype);
  const at::Tensor b = c.Cast(c.At(1).toTensor(), dtype);
  const at::Tensor error = c("abs", {c("sub.Tensor", {a, b})});
  const at::Tensor allowed = c("add.Scalar", {c("abs", {c("mul.Scalar", {b, c.At(2)})}), c.At(3)});
  at::Tensor y = c("logical_or",
                   {c("eq.Tensor", {a, b}),
                    c("logical_and", {c("isfinite", {error}), c("le.Tensor", {error, allowed})})});
  if (!c.At(4).toBool()) return y;
  return c("logical_or", {y, c("logical_and", {c("isnan", {a}), c("isnan", {b})})});
}

Stack OneHot(const Composer& c) {
  if (c.At(1).toInt() < 0) return {};
  const at::Tensor classes = at::arange(c.At(1).toInt());
  return {c.Cast(c("eq.Tensor", {c.At(0).toTensor().unsqueeze(-1), classes}), at::kLong)};
}

Stack TimesPowerOfTwo(const Composer& c) {
  const at::Tensor x = c.At(0).toTensor();
  if (!x.is_floating_point()) return {};
  const at::Tensor wide = c.Widen(x);
  const at::Tensor power = c("exp2", {c.Cast(c.At(1).toTensor(), wide.scalar_type())});
  return {c.Cast(c("mul.Tensor", {wide, power}), x.scalar_type())};
}

}  // namespace

CompositeTable ActivationDefinitions() {
  return {
      {"celu",
       [](const Composer& c) {
         return c("elu", {c.At(0), c.At(1), 1, 1 / c.At(1).toScalar().toDouble()});
       }},
      {"clamp_max", [](const Composer& c) { return Clamp(c, {}, c.At(1)); }},
      {"clamp_min", [](const Composer& c) { return Clamp(c, c.At(1), {}); }},
      {"fmax", IgnoringNaN("maximum")},
      {"fmin", IgnoringNaN("minimum")},
      {"glu", Gated},
      {"hardtanh", HardTanh},
      {"isclose", IsClose},
      {"ldexp", TimesPowerOfTwo},
      {"log_sigmoid", LogSigmoid},
      {"logaddexp", LogAddExp},
      {"mish", Mish},
      {"one_hot", OneHot},
      {"prelu", LeakyByChannel},
      {"relu6", [](const Composer& c) { return Clamp(c, 0, 6); }},
      {"selu",
       [](const Composer& c) {
         return c("elu", {c.At(0), 1.6732632423543772, 1.0507009873554805});
       }},
      {"square", [](const Composer& c) { return c("pow.Tensor_Scalar", {c.At(0), 2}); }},
  };
}

}  // namespace difftest::reference
