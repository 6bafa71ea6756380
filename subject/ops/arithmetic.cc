// Lowerings onto the functions of pointwise.cc.

#include "ir/format.h"
#include "subject/blocks/elementwise.h"
#include "subject/lowering/registry.h"
#include "subject/ops/pointwise.h"

namespace difftest::subject {
namespace {

DType RealType(const Call& call, DType dtype) {
  return IsFloat(dtype) ? dtype : call.default_float();
}

// An op whose operands are just those of its function.
Lowering Plain(std::string_view name) {
  const PointwiseFunction& function = FindPointwise(name);
  return [&function](const Call& call) {
    const std::vector<size_t> indices = IdentityOrder(function.arity);
    DType dtype = call.Promote(indices);
    if (function.i64 == nullptr) dtype = RealType(call, dtype);
    std::vector<View> operands;
    for (const size_t i : indices)
      operands.push_back(function.is_predicate ? call.ReadAs(i, dtype) : call.ReadFor(i, dtype));
    return call.Like(Apply(call.graph(), function.name, operands, dtype));
  };
}

// operand[left] ± alpha · operand[right].
Lowering WithAlpha(std::string_view name, size_t left, size_t right) {
  return [=](const Call& call) {
    const DType dtype = call.Promote({0, 1});
    View scaled = call.ReadFor(right, dtype);
    if (call.Has(2) && call[2].ToDouble() != 1) {
      scaled = call.graph().Map("mul", {scaled, call.ReadFor(2, dtype)}, ComputeType(dtype));
    }
    return call.Like(Apply(call.graph(), name, {call.ReadFor(left, dtype), scaled}, dtype));
  };
}

// Integers are whole already.
Lowering ToWhole(std::string_view name) {
  return [name](const Call& call) {
    const View x = call.Read(0);
    return call.Like(IsFloat(x.dtype) ? Apply(call.graph(), name, {x}, x.dtype) : x);
  };
}

Traced Clamp(const Call& call) {
  std::vector<size_t> indices = {0, 1, 2};
  std::erase_if(indices, [&](size_t i) { return !call.Has(i); });
  Require(indices.size() > 1, "it needs a limit");
  const DType dtype = call.Promote(indices);
  std::vector<View> operands;
  for (const size_t i : indices) operands.push_back(call.ReadAs(i, dtype));
  const std::string_view one_sided = call.Has(1) ? "maximum" : "minimum";
  return call.Like(Apply(call.graph(), indices.size() == 3 ? "clamp" : one_sided, operands, dtype));
}

View Select(const Call& call, size_t condition, size_t if_true, size_t if_false, DType dtype) {
  return Apply(call.graph(), "where",
               {call.ReadAs(condition, DType::kBool), call.ReadAs(if_true, dtype),
                call.ReadAs(if_false, dtype)},
               dtype);
}

Traced Where(const Call& call) { return call.Like(Select(call, 0, 1, 2, call.Promote({1, 2}))); }

Traced MaskedFill(const Call& call) {
  return TracedTensor(Select(call, 1, 2, 0, call.Self().dtype()));
}

Traced PowerOfNumber(const Call& call) {
  const DType dtype = call.Promote({0, 1});
  return call.Like(Power(call.graph(), call.ReadAs(0, dtype), call[1].ToDouble(), dtype));
}

}  // namespace

OpTable ArithmeticOps() {
  OpTable ops = {
      {"add.Scalar", WithAlpha("add", 0, 1)},
      {"add.Tensor", WithAlpha("add", 0, 1)},
      {"ceil", ToWhole("ceil")},
      {"clamp", Clamp},
      {"clamp.Tensor", Clamp},
      {"floor", ToWhole("floor")},
      {"masked_fill.Scalar", MaskedFill},
      {"masked_fill.Tensor", MaskedFill},
      {"max.other", Plain("maximum")},
      {"min.other", Plain("minimum")},
      {"pow.Tensor_Scalar", PowerOfNumber},
      {"round", ToWhole("round")},
      {"rsub.Scalar", WithAlpha("sub", 1, 0)},
      {"sub.Scalar", WithAlpha("sub", 0, 1)},
      {"sub.Tensor", WithAlpha("sub", 0, 1)},
      {"where.Scalar", Where},
      {"where.ScalarOther", Where},
      {"where.ScalarSelf", Where},
      {"where.self", Where},
  };
  for (const PointwiseFunction& function : PointwiseFunctions(FindSimdTarget(""))) {
    if (!function.is_aten_op) continue;
    for (const std::string_view overload : {"", ".Tensor", ".Scalar"}) {
      // The likes of exp.Scalar are TorchScript's, and give a number.
      if (function.arity > 1 || overload.empty())
        ops.emplace_back(Format("{}{}", function.name, overload), Plain(function.name));
    }
  }
  return ops;
}

}  // namespace difftest::subject
