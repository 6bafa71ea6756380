// Every pointwise function, compiled once per SIMD target. An entry here is all that such an op
// needs: its lowering, in-place form, broadcasting, dtypes, threads and fusion follow from it.

#include "subject/ops/pointwise.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/ops/pointwise.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

template <typename T, typename F, size_t... kOperand>
void MapRows(const T* const* operands, T* out, int64_t count) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const std::array rows = {operands[kOperand]...};
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(F()(d, hn::LoadU(d, rows[kOperand] + i)...), d, out + i);
  }
  if (i < count) {
    hn::StoreN(F()(d, hn::LoadN(d, rows[kOperand] + i, count - i)...), d, out + i, count - i);
  }
}

template <typename T, size_t kArity, typename F>
constexpr PointwiseFunction::Rows<T> RowsOf() {
  return []<size_t... kOperand>(std::index_sequence<kOperand...>) {
    return &MapRows<T, F, kOperand...>;
  }(std::make_index_sequence<kArity>());
}

// For floats only.
template <size_t kArity, typename F>
constexpr PointwiseFunction Real(std::string_view name, F /*function*/) {
  return {.name = name, .arity = kArity, .f32 = RowsOf<float, kArity, F>()};
}

// For floats and integers.
template <size_t kArity, typename F>
constexpr PointwiseFunction Numeric(std::string_view name, F function) {
  PointwiseFunction entry = Real<kArity>(name, function);
  entry.i64 = RowsOf<int64_t, kArity, F>();
  return entry;
}

template <typename F>
struct MaskToOnes {
  HWY_ATTR auto operator()(auto d, auto a, auto b) const {
    return hn::IfThenElseZero(F()(a, b), hn::Set(d, 1));
  }
};

template <typename F>
constexpr PointwiseFunction Comparison(std::string_view name, F /*mask*/) {
  PointwiseFunction entry = Numeric<2>(name, MaskToOnes<F>());
  entry.is_predicate = true;
  return entry;
}

// A building block for the lowerings of other files.
constexpr PointwiseFunction Internal(PointwiseFunction entry) {
  entry.is_aten_op = false;
  return entry;
}

// min(max(x + 3, 0), 6), keeping a NaN.
template <typename D, typename V>
HWY_INLINE V Relu6OfShifted(D d, V x) {
  return Minimum(Maximum(hn::Add(x, hn::Set(d, 3)), hn::Zero(d)), hn::Set(d, 6));
}

// constexpr, since an initializer that ran at start-up could use instructions that the CPU lacks.
// clang-format off
constexpr std::array kFunctions = {
    Numeric<1>("abs", [](auto, auto x) HWY_ATTR { return hn::Abs(x); }),
    Numeric<1>("neg", [](auto, auto x) HWY_ATTR { return hn::Neg(x); }),
    Numeric<1>("relu", [](auto d, auto x) HWY_ATTR {
      return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x);
    }),
    Real<1>("exp", [](auto d, auto x) HWY_ATTR { return Exponential(d, x); }),
    Real<1>("log", [](auto d, auto x) HWY_ATTR { return Logarithm(d, x); }),
    Real<1>("sqrt", [](auto, auto x) HWY_ATTR { return hn::Sqrt(x); }),
    Real<1>("rsqrt", [](auto d, auto x) HWY_ATTR { return hn::Div(hn::Set(d, 1), hn::Sqrt(x)); }),
    Real<1>("reciprocal", [](auto d, auto x) HWY_ATTR { return hn::Div(hn::Set(d, 1), x); }),
    Real<1>("sigmoid", [](auto d, auto x) HWY_ATTR {
      const auto e = Exponential(d, hn::Neg(hn::Abs(x)));  // This cannot overflow.
      const auto one = hn::Set(d, 1);
      return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), e, one), hn::Add(one, e));
    }),
    Real<1>("hardsigmoid", [](auto d, auto x) HWY_ATTR {
      return hn::Mul(Relu6OfShifted(d, x), hn::Set(d, 1.0F / 6));
    }),
    Real<1>("hardswish", [](auto d, auto x) HWY_ATTR {
      return hn::Mul(x, hn::Mul(Relu6OfShifted(d, x), hn::Set(d, 1.0F / 6)));
    }),

    Numeric<2>("mul", [](auto, auto a, auto b) HWY_ATTR { return hn::Mul(a, b); }),
    Real<2>("div", [](auto, auto a, auto b) HWY_ATTR { return hn::Div(a, b); }),
    Numeric<2>("maximum", [](auto, auto a, auto b) HWY_ATTR { return Maximum(a, b); }),
    Numeric<2>("minimum", [](auto, auto a, auto b) HWY_ATTR { return Minimum(a, b); }),

    Comparison("eq", [](auto a, auto b) HWY_ATTR { return hn::Eq(a, b); }),
    // Highway's Ne is false for NaN on some targets.
    Comparison("ne", [](auto a, auto b) HWY_ATTR { return hn::Not(hn::Eq(a, b)); }),
    Comparison("lt", [](auto a, auto b) HWY_ATTR { return hn::Lt(a, b); }),
    Comparison("le", [](auto a, auto b) HWY_ATTR { return hn::Le(a, b); }),
    Comparison("gt", [](auto a, auto b) HWY_ATTR { return hn::Gt(a, b); }),
    Comparison("ge", [](auto a, auto b) HWY_ATTR { return hn::Ge(a, b); }),

    Internal(Numeric<2>("add", [](auto, auto a, auto b) HWY_ATTR { return hn::Add(a, b); })),
    Internal(Numeric<2>("sub", [](auto, auto a, auto b) HWY_ATTR { return hn::Sub(a, b); })),
    Internal(Real<3>("multiply_add", [](auto, auto x, auto scale, auto shift) HWY_ATTR {
      return hn::MulAdd(x, scale, shift);
    })),
    Internal(Numeric<3>("where", [](auto d, auto condition, auto a, auto b) HWY_ATTR {
      return hn::IfThenElse(hn::Eq(condition, hn::Zero(d)), b, a);
    })),
};
// clang-format on

std::span<const PointwiseFunction> Functions() { return kFunctions; }

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(Functions);

std::span<const PointwiseFunction> PointwiseFunctions(SimdTarget target) {
  return DIFFTEST_FOR_TARGET(Functions, target)();
}

const PointwiseFunction& FindPointwise(std::string_view name, SimdTarget target) {
  const std::span<const PointwiseFunction> functions = PointwiseFunctions(target);
  const auto found = std::ranges::find(functions, name, &PointwiseFunction::name);
  if (found == functions.end())
    throw std::logic_error("no pointwise function " + std::string(name));
  return *found;
}

}  // namespace difftest::subject
#endif
