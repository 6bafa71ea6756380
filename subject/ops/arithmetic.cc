// Lowerings onto the functions of pointwise.cc.

#include <format>

#include "subject/lowering/registry.h"
#include "subject/ops/pointwise.h"

namespace difftest::subject {
namespace {

View Apply(Graph& graph, std::string_view name, std::vector<View> operands, DType dtype) {
  const DType compute = IsFloat(dtype) ? DType::kF32 : DType::kI64;
  const DType result = FindPointwise(name).is_predicate ? DType::kBool : dtype;
  return graph.Map(name, std::move(operands), compute, result);
}

// An op whose operands are just those of its function.
Lowering Plain(std::string_view name) {
  const PointwiseFunction& function = FindPointwise(name);
  return [&function](const Call& call) {
    const std::vector<size_t> indices = IdentityOrder(function.arity);
    const DType dtype = function.i64 == nullptr ? DType::kF32 : call.Promote(indices);
    std::vector<View> operands;
    operands.reserve(indices.size());
    for (const size_t i : indices) operands.push_back(call.ReadAs(i, dtype));
    return call.Like(Apply(call.graph(), function.name, operands, dtype));
  };
}

// operand[left] ± alpha · operand[right].
Lowering WithAlpha(std::string_view name, size_t left, size_t right) {
  return [=](const Call& call) {
    const DType dtype = call.Promote({0, 1});
    View scaled = call.ReadAs(right, dtype);
    if (call.Has(2) && call[2].ToDouble() != 1) {
      scaled = Apply(call.graph(), "mul", {scaled, call.ReadAs(2, dtype)}, dtype);
    }
    return call.Like(Apply(call.graph(), name, {call.ReadAs(left, dtype), scaled}, dtype));
  };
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

Traced Power(const Call& call) {
  Graph& graph = call.graph();
  const DType dtype = call.Promote({0, 1});
  const View x = call.ReadAs(0, dtype);
  const double exponent = call[1].ToDouble();
  if (exponent == 1) return call.Like(x);
  if (exponent == 2) return call.Like(Apply(graph, "mul", {x, x}, dtype));
  if (exponent == 3)
    return call.Like(Apply(graph, "mul", {Apply(graph, "mul", {x, x}, dtype), x}, dtype));
  if (exponent == 0.5) return call.Like(graph.Map("sqrt", {x}));
  if (exponent == -0.5) return call.Like(graph.Map("rsqrt", {x}));
  throw UnsupportedError(std::format("the engine lacks the exponent {}", exponent));
}

}  // namespace

OpTable ArithmeticOps() {
  OpTable ops = {
      {"add.Scalar", WithAlpha("add", 0, 1)},
      {"add.Tensor", WithAlpha("add", 0, 1)},
      {"masked_fill.Scalar", MaskedFill},
      {"masked_fill.Tensor", MaskedFill},
      {"max.other", Plain("maximum")},
      {"min.other", Plain("minimum")},
      {"pow.Tensor_Scalar", Power},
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
      ops.emplace_back(std::format("{}{}", function.name, overload), Plain(function.name));
    }
  }
  return ops;
}

}  // namespace difftest::subject
