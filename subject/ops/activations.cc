// The activations that take parameters. Those that take none are entries of pointwise.cc.

#include "subject/blocks/elementwise.h"
#include "subject/blocks/movement.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

Traced Activate(const Call& call, std::string_view function,
                const std::vector<double>& parameters) {
  const DType dtype = call.FloatType();
  std::vector<View> operands = {call.Read(0)};
  for (const double parameter : parameters)
    operands.push_back(call.graph().Scalar(ComputeType(dtype), parameter));
  return call.Like(Apply(call.graph(), function, operands, dtype));
}

Traced Gelu(const Call& call) {
  const std::string form = call.Text(1, "none");
  Require(form == "none" || form == "tanh", "the approximation is neither none nor tanh");
  return Activate(call, form == "tanh" ? "gelu_tanh" : "gelu", {});
}

Traced Elu(const Call& call) {
  return Activate(call, "elu", {call.Real(1, 1), call.Real(2, 1), call.Real(3, 1)});
}

Traced Celu(const Call& call) {
  return Activate(call, "elu", {call.Real(1, 1), 1, 1 / call.Real(1, 1)});
}

Traced Selu(const Call& call) {
  return Activate(call, "elu", {1.6732632423543772, 1.0507009873554805, 1});
}

Traced Softplus(const Call& call) {
  return Activate(call, "softplus", {call.Real(1, 1), call.Real(2, 20)});
}

// Unlike clamp, it keeps its operand's dtype.
Lowering Between(int64_t usual_low, int64_t usual_high) {
  return [=](const Call& call) {
    const View x = call.Read(0);
    const auto limit = [&](size_t i, int64_t usual) {
      return call.graph().Constant(ScalarTensor(call.Has(i) ? call[i] : Traced(usual), x.dtype));
    };
    return call.Like(
        Apply(call.graph(), "clamp", {x, limit(1, usual_low), limit(2, usual_high)}, x.dtype));
  };
}

Traced LeakyByChannel(const Call& call) {
  const View x = call.Read(0);
  const View slopes = call.Read(1).layout.size() == 1 || x.rank() < 2
                          ? call.graph().Reshape(call.Read(1), {})
                          : AlongAxis(call.graph(), call.Read(1), 1, x.rank());
  return call.LikeSelf(Apply(call.graph(), "leaky_relu", {x, slopes}, call.FloatType()));
}

Traced Gated(const Call& call) {
  const View x = call.Read(0);
  const size_t axis = call.Axis(1, x.rank(), -1);
  const int64_t half = x.shape()[axis] / 2;
  Require(2 * half == x.shape()[axis], "the axis cannot be halved");
  const View gate = call.graph().Map("sigmoid", {x.Slice(axis, half, half)});
  return call.LikeSelf(call.graph().Map("mul", {x.Slice(axis, 0, half), gate}, call.FloatType()));
}

}  // namespace

OpTable ActivationOps() {
  return {
      {"celu", Celu},
      {"elu", Elu},
      {"gelu", Gelu},
      {"glu", Gated},
      {"hardtanh", Between(-1, 1)},
      {"leaky_relu",
       [](const Call& call) { return Activate(call, "leaky_relu", {call.Real(1, 0.01)}); }},
      {"log_sigmoid", [](const Call& call) { return Activate(call, "log_sigmoid", {}); }},
      {"prelu", LeakyByChannel},
      {"relu6", Between(0, 6)},
      {"selu", Selu},
      {"softplus", Softplus},
  };
}

}  // namespace difftest::subject
