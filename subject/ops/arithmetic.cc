// Lowerings onto the functions of pointwise.cc.

#include <cmath>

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

// (self, decimals)
Traced RoundToDecimals(const Call& call) {
  const DType dtype = call.FloatType();
  const int64_t decimals = call.Int(1, 0);
  const double power = std::pow(10, std::abs(static_cast<double>(decimals)));
  const Formula x = call.Compute(0);
  return call.Like(
      (decimals < 0 ? (x / power)("round") * power : (x * power)("round") / power).As(dtype));
}

// `limits` are the places of the lower and the upper one.
Traced ClampTo(const Call& call, std::array<size_t, 2> limits) {
  std::vector<size_t> indices = {0, limits[0], limits[1]};
  std::erase_if(indices, [&](size_t i) { return !call.Has(i); });
  Require(indices.size() > 1, "it needs a limit");
  const DType dtype = call.Promote(indices);
  std::vector<View> operands;
  for (const size_t i : indices) operands.push_back(call.ReadAs(i, dtype));
  const std::string_view one_sided = call.Has(limits[0]) ? "maximum" : "minimum";
  return call.Like(Apply(call.graph(), indices.size() == 3 ? "clamp" : one_sided, operands, dtype));
}

Traced Clamp(const Call& call) { return ClampTo(call, {1, 2}); }
Traced ClampFromAbove(const Call& call) { return ClampTo(call, {2, 1}); }

Traced DivideAndRound(const Call& call) {
  const std::string mode = call.Text(2, "");
  if (mode.empty()) return Plain("div")(call);
  Require(mode == "floor" || mode == "trunc", "the rounding mode is neither floor nor trunc");
  return Plain(mode == "floor" ? "floor_divide" : "divide_toward_zero")(call);
}

Traced InvertBits(const Call& call) {
  const View x = call.Read(0);
  const View ones = call.graph().Scalar(DType::kI64, x.dtype == DType::kBool ? 1 : -1);
  return call.Like(Apply(call.graph(), "bitwise_xor", {x, ones}, x.dtype));
}

Traced Square(const Call& call) {
  const DType dtype = call.Self().dtype() == DType::kBool ? DType::kI64 : call.Self().dtype();
  return call.Like(Power(call.graph(), call.ReadAs(0, dtype), 2, dtype));
}

// (self, other, out)
Traced AngleInto(const Call& call) {
  const Traced angle = Plain("atan2")(call.Without(2));
  const View y = angle.As<TracedTensor>().Read(call.graph());
  const auto& out = call[2].As<TracedTensor>();
  if (y.shape() != out.shape() || y.dtype != out.dtype())
    throw UnsupportedError("the engine needs an 'out' of the result's shape and dtype");
  out.Write(call.graph(), y);
  return call[2];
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

// fmax and fmin, which give a NaN only if both are.
Lowering PastNaN(std::string_view extreme) {
  return [extreme](const Call& call) {
    const DType dtype = call.Promote({0, 1});
    const Formula a(call.graph(), call.ReadAs(0, dtype));
    const Formula b(call.graph(), call.ReadAs(1, dtype));
    if (!IsFloat(dtype)) return Plain(extreme)(call);
    return call.Like(a(extreme, b).Unless(b("isnan"), a).Unless(a("isnan"), b).As(dtype));
  };
}

Traced LogAddExp(const Call& call) {
  const DType dtype = call.Promote({0, 1});
  Require(IsFloat(dtype), "it needs floats");
  const Formula a(call.graph(), call.ReadAs(0, dtype));
  const View b = call.ReadAs(1, dtype);
  // Two equal infinities have no difference.
  const Formula gap = (a - b)("abs").Unless(a("eq", b), 0);
  return call.Like((a("maximum", b) + gap("neg")("exp")("log1p")).As(dtype));
}

// (self, other, rtol, atol, equal_nan)
Traced IsClose(const Call& call) {
  const DType dtype = RealType(call, call.Self().dtype());
  const Formula a(call.graph(), call.ReadAs(0, dtype));
  const Formula b(call.graph(), call.ReadAs(1, dtype));
  const Formula gap = (a - b)("abs");
  const Formula is_near = gap("le", b("abs") * call.Real(2, 1e-5) + call.Real(3, 1e-8));
  Formula y = is_near("logical_and", gap("isfinite"))("logical_or", a("eq", b));
  if (call.Flag(4)) y = y("logical_or", a("isnan")("logical_and", b("isnan")));
  return call.Like(y.As(DType::kBool));
}

// A count that is negative, or not less than the width, shifts every bit out.
Lowering Shift(bool is_left) {
  return [is_left](const Call& call) {
    const DType dtype = call.Promote({0, 1});
    Require(!IsFloat(dtype) && dtype != DType::kBool, "it needs integers");
    const Formula x(call.graph(), call.ReadAs(0, dtype));
    const Formula given(call.graph(), call.ReadAs(1, dtype));
    const Formula count = given("minimum", 64).Unless(given("lt", 0), 64);
    // In two steps, since 2^63 is no i64.
    const Formula first = count("floor_divide", 2);
    const Formula two = x.With(call.graph().Scalar(DType::kI64, 2));
    const std::string_view step = is_left ? "mul" : "floor_divide";
    return call.Like(x(step, two("pow", first))(step, two("pow", count - first)).As(dtype));
  };
}

}  // namespace

OpTable ArithmeticOps() {
  OpTable ops = {
      {"add.Scalar", WithAlpha("add", 0, 1)},
      {"add.Tensor", WithAlpha("add", 0, 1)},
      {"__lshift__.Scalar", Shift(true)},
      {"__lshift__.Tensor", Shift(true)},
      {"__rshift__.Scalar", Shift(false)},
      {"__rshift__.Tensor", Shift(false)},
      {"atan2", Plain("atan2")},
      {"atan2.out", AngleInto},
      {"bitwise_not", InvertBits},
      {"ceil", ToWhole("ceil")},
      {"clamp", Clamp},
      {"clamp.Tensor", Clamp},
      {"clamp_max", ClampFromAbove},
      {"clamp_max.Tensor", ClampFromAbove},
      {"clamp_min", Clamp},
      {"clamp_min.Tensor", Clamp},
      {"div.Scalar_mode", DivideAndRound},
      {"div.Tensor_mode", DivideAndRound},
      {"floor", ToWhole("floor")},
      {"floor_divide", Plain("floor_divide")},
      {"floor_divide.Scalar", Plain("floor_divide")},
      {"fmax", PastNaN("maximum")},
      {"fmin", PastNaN("minimum")},
      {"isclose", IsClose},
      {"logaddexp", LogAddExp},
      {"masked_fill.Scalar", MaskedFill},
      {"masked_fill.Tensor", MaskedFill},
      {"max.other", Plain("maximum")},
      {"min.other", Plain("minimum")},
      {"pow.Scalar", Plain("pow")},
      {"pow.Tensor_Scalar", PowerOfNumber},
      {"pow.Tensor_Tensor", Plain("pow")},
      {"round", ToWhole("round")},
      {"round.decimals", RoundToDecimals},
      {"rsub.Scalar", WithAlpha("sub", 1, 0)},
      {"square", Square},
      {"sub.Scalar", WithAlpha("sub", 0, 1)},
      {"sub.Tensor", WithAlpha("sub", 0, 1)},
      {"trunc", ToWhole("trunc")},
      {"where.Scalar", Where},
      {"where.ScalarOther", Where},
      {"where.ScalarSelf", Where},
      {"where.self", Where},
  };
  for (const std::string_view overload : {".Tensor", ".Scalar"}) {
    for (const std::string_view name :
         {"fmod", "remainder", "bitwise_and", "bitwise_or", "bitwise_xor"}) {
      ops.emplace_back(Format("{}{}", name, overload), Plain(name));
      if (name.starts_with("bitwise_"))
        ops.emplace_back(Format("__{}__{}", name.substr(name.find('_') + 1), overload),
                         Plain(name));
    }
  }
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
