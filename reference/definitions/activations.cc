// Pointwise ops that are others under another name, or a few of them.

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

}  // namespace

CompositeTable ActivationDefinitions() {
  return {
      {"celu",
       [](const Composer& c) {
         return c("elu", {c.At(0), c.At(1), 1, 1 / c.At(1).toScalar().toDouble()});
       }},
      {"clamp_max", [](const Composer& c) { return Clamp(c, {}, c.At(1)); }},
      {"clamp_min", [](const Composer& c) { return Clamp(c, c.At(1), {}); }},
      {"glu", Gated},
      {"hardtanh", HardTanh},
      {"log_sigmoid", LogSigmoid},
      {"mish", Mish},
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
