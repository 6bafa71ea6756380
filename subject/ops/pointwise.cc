// Every pointwise function, compiled once per SIMD target. An entry here is all that such an op
// needs: its lowering, in-place form, broadcasting, dtypes, threads and fusion follow from it.

#include "subject/ops/pointwise.h"

#include <algorithm>
#include <array>
#include <cmath>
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
  return {.name = name,
          .arity = kArity,
          .f32 = RowsOf<float, kArity, F>(),
          .f64 = RowsOf<double, kArity, F>()};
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
  HWY_ATTR auto operator()(auto d, auto... x) const {
    return hn::IfThenElseZero(F()(x...), hn::Set(d, 1));
  }
};

template <size_t kArity, typename F>
constexpr PointwiseFunction Predicate(std::string_view name, F /*mask*/) {
  PointwiseFunction entry = Numeric<kArity>(name, MaskToOnes<F>());
  entry.is_predicate = true;
  return entry;
}

// For what Highway has no vector form of.
template <typename F>
struct ByLane {
  template <typename D, typename V>
  HWY_ATTR V operator()(D d, V a, V b) const {
    std::array<std::array<hn::TFromD<D>, hn::MaxLanes(D())>, 2> lanes;
    hn::StoreU(a, d, lanes[0].data());
    hn::StoreU(b, d, lanes[1].data());
    std::ranges::transform(lanes[0], lanes[1], lanes[0].begin(), F());
    return hn::LoadU(d, lanes[0].data());
  }
};

struct Power {
  template <typename T>
  T operator()(T base, T exponent) const {
    return std::pow(base, exponent);
  }
};

struct DivideDown {
  template <typename T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      // These two would trap.
      if (b == 0 || b == -1) return static_cast<T>(static_cast<uint64_t>(a) * b);
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    } else {
      return std::floor(a / b);
    }
  }
};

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

template <typename D, typename V>
HWY_INLINE V Sigmoid(D d, V x) {
  const V e = Exponential(d, hn::Neg(hn::Abs(x)));  // This cannot overflow.
  const V one = hn::Set(d, 1);
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), e, one), hn::Add(one, e));
}

template <typename V>
HWY_INLINE auto IsTrue(V x) {
  return hn::Not(hn::Eq(x, hn::Zero(hn::DFromV<V>())));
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
    Real<1>("sigmoid", [](auto d, auto x) HWY_ATTR { return Sigmoid(d, x); }),
    Real<1>("silu", [](auto d, auto x) HWY_ATTR { return hn::Mul(x, Sigmoid(d, x)); }),
    Real<1>("tanh", [](auto d, auto x) HWY_ATTR {
      return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(d, x));
    }),
    Real<1>("hardsigmoid", [](auto d, auto x) HWY_ATTR {
      return hn::Mul(Relu6OfShifted(d, x), hn::Set(d, 1.0 / 6));
    }),
    Real<1>("hardswish", [](auto d, auto x) HWY_ATTR {
      return hn::Mul(x, hn::Mul(Relu6OfShifted(d, x), hn::Set(d, 1.0 / 6)));
    }),
    Internal(Real<1>("ceil", [](auto, auto x) HWY_ATTR { return hn::Ceil(x); })),
    Internal(Real<1>("floor", [](auto, auto x) HWY_ATTR { return hn::Floor(x); })),
    Internal(Real<1>("round", [](auto, auto x) HWY_ATTR { return hn::Round(x); })),

    Numeric<2>("mul", [](auto, auto a, auto b) HWY_ATTR { return hn::Mul(a, b); }),
    Real<2>("div", [](auto, auto a, auto b) HWY_ATTR { return hn::Div(a, b); }),
    Numeric<2>("maximum", [](auto, auto a, auto b) HWY_ATTR { return Maximum(a, b); }),
    Numeric<2>("minimum", [](auto, auto a, auto b) HWY_ATTR { return Minimum(a, b); }),

    Predicate<2>("eq", [](auto a, auto b) HWY_ATTR { return hn::Eq(a, b); }),
    // Highway's Ne is false for NaN on some targets.
    Predicate<2>("ne", [](auto a, auto b) HWY_ATTR { return hn::Not(hn::Eq(a, b)); }),
    Predicate<2>("lt", [](auto a, auto b) HWY_ATTR { return hn::Lt(a, b); }),
    Predicate<2>("le", [](auto a, auto b) HWY_ATTR { return hn::Le(a, b); }),
    Predicate<2>("gt", [](auto a, auto b) HWY_ATTR { return hn::Gt(a, b); }),
    Predicate<2>("ge", [](auto a, auto b) HWY_ATTR { return hn::Ge(a, b); }),
    Predicate<1>("logical_not", [](auto x) HWY_ATTR { return hn::Not(IsTrue(x)); }),
    Predicate<2>("logical_and", [](auto a, auto b) HWY_ATTR {
      return hn::And(IsTrue(a), IsTrue(b));
    }),
    Predicate<2>("logical_or", [](auto a, auto b) HWY_ATTR {
      return hn::Or(IsTrue(a), IsTrue(b));
    }),

    Internal(Numeric<2>("add", [](auto, auto a, auto b) HWY_ATTR { return hn::Add(a, b); })),
    Internal(Numeric<2>("sub", [](auto, auto a, auto b) HWY_ATTR { return hn::Sub(a, b); })),
    Internal(Real<3>("multiply_add", [](auto, auto x, auto scale, auto shift) HWY_ATTR {
      return hn::MulAdd(x, scale, shift);
    })),
    Internal(Numeric<3>("where", [](auto d, auto condition, auto a, auto b) HWY_ATTR {
      return hn::IfThenElse(hn::Eq(condition, hn::Zero(d)), b, a);
    })),
    Internal(Numeric<3>("clamp", [](auto, auto x, auto low, auto high) HWY_ATTR {
      return Minimum(Maximum(x, low), high);
    })),
    Internal(Real<2>("pow", ByLane<Power>())),
    Internal(Numeric<2>("divide_down", ByLane<DivideDown>())),
    Internal(Real<3>("blend", [](auto d, auto a, auto b, auto weight) HWY_ATTR {
      return hn::MulAdd(b, weight, hn::Mul(a, hn::Sub(hn::Set(d, 1), weight)));
    })),
    Internal(Real<5>("quantize", [](auto, auto x, auto factor, auto zero_point, auto low,
                                    auto high) HWY_ATTR {
      return Minimum(Maximum(hn::Add(hn::Round(hn::Mul(x, factor)), zero_point), low), high);
    })),
    Internal(Real<3>("dequantize", [](auto, auto code, auto scale, auto zero_point) HWY_ATTR {
      return hn::Mul(hn::Sub(code, zero_point), scale);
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
