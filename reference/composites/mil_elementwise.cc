
#include <cmath>
#include "ir/format.h"
#include "reference/composites/composer.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

Composite Unary(const std::string& name) {
  return [name](const Composer& c) { return c(name, {c["x"]}); };
}

void ExpectOneDType(const Composer& c, std::string_view a, std::string_view b) {
  if (c[a].dtype() == c[b].dtype()) return;
  throw InputError(Format("{} is {} and {} is {}, and MIL does not promote", a, c[a].dtype().name(),
                          b, c[b].dtype().name()));
}

Composite Binary(const std::string& name) {
  return [name](const Composer& c) {
    ExpectOneDType(c, "x", "y");
    return c(name, {c["x"], c["y"]});
  };
}

Composite WithEpsilon(const std::string& name, float epsilon) {
  return [=](const Composer& c) {
    return c.Cast(c(name, {c("add.Scalar", {c.Widen(c["x"]), c.Get("epsilon", epsilon)})}),
                  c["x"].scalar_type());
  };
}

// C++ leaves a division by zero undefined, and that of the lowest integer by −1. So is a cast of
// NaN, and adding one there tells the bound that any value is right.
at::Tensor DivideIntegers(const Composer& c, std::string_view rounding) {
  const at::Tensor x = c["x"];
  const at::Tensor y = c["y"];
  const double lowest = RangeOf(DTypeOf(x).value_or(DType::kI64)).lowest;
  const at::Tensor is_undefined =
      y.eq(0).logical_or(x.eq(lowest).logical_and(y.lt(0)).logical_and(y.eq(-1)));
  if (!is_undefined.any().item<bool>()) return c("div.Tensor_mode", {x, y, rounding});
  const at::Tensor anything =
      c.Cast(x.new_zeros(is_undefined.sizes(), at::kFloat).masked_fill(is_undefined, NAN),
             x.scalar_type());
  return c(
      "add.Tensor",
      {c("div.Tensor_mode", {x, c("where.ScalarSelf", {is_undefined, 1, y}), rounding}), anything});
}

at::Tensor FloorDivide(const Composer& c) {
  ExpectOneDType(c, "x", "y");
  if (!c["x"].is_floating_point()) return DivideIntegers(c, "floor");
  return c.Cast(c("floor", {c("div.Tensor", {c.Widen(c["x"]), c.Widen(c["y"])})}),
                c["x"].scalar_type());
}

// Of integers, it is the true quotient as an integer, and so goes toward zero as a cast does.
at::Tensor RealDivide(const Composer& c) {
  ExpectOneDType(c, "x", "y");
  return c["x"].is_floating_point() ? c("div.Tensor", {c["x"], c["y"]})
                                    : DivideIntegers(c, "trunc");
}

at::Tensor Clip(const Composer& c) {
  Expect(c["x"].is_floating_point() ||
             !(c["alpha"].is_floating_point() || c["beta"].is_floating_point()),
         "the limits are floats, and x is not");
  return c("clamp.Tensor", {c["x"], c["alpha"], c["beta"]});
}

at::Tensor Select(const Composer& c) {
  ExpectOneDType(c, "a", "b");
  return c("where.self", {c["cond"], c["a"], c["b"]});
}

}  // namespace

CompositeTable MilElementwise() {
  CompositeTable table = {
      {"add", Binary("add.Tensor")},
      {"cast", [](const Composer& c) { return c.Cast(c["x"].alias(), c.NamedType("dtype")); }},
      {"clip", Clip},
      {"equal", Binary("eq.Tensor")},
      {"floor_div", FloorDivide},
      {"greater", Binary("gt.Tensor")},
      {"greater_equal", Binary("ge.Tensor")},
      {"identity", [](const Composer& c) { return c["x"].alias(); }},
      {"inverse", WithEpsilon("reciprocal", 1e-4F)},
      {"less", Binary("lt.Tensor")},
      {"less_equal", Binary("le.Tensor")},
      {"log", WithEpsilon("log", 1e-45F)},
      {"mul", Binary("mul.Tensor")},
      {"not_equal", Binary("ne.Tensor")},
      {"pow", Binary("pow.Tensor_Tensor")},
      {"real_div", RealDivide},
      {"rsqrt", WithEpsilon("rsqrt", 1e-12F)},
      {"select", Select},
      {"square", [](const Composer& c) { return c("mul.Tensor", {c["x"], c["x"]}); }},
      {"sub", Binary("sub.Tensor")},
  };
  for (const char* name : {"abs", "ceil", "exp", "floor", "logical_not", "relu", "round", "sigmoid",
                           "silu", "sqrt", "tanh"})
    table.emplace_back(name, Unary(name));
  for (const char* name : {"logical_and", "logical_or", "maximum", "minimum"})
    table.emplace_back(name, Binary(name));
  return table;
}

}  // namespace difftest::reference
