// Every pointwise function, compiled once per SIMD target. An entry here is all that such an op
// needs: its lowering, in-place form, broadcasting, dtypes, threads and fusion follow from it.

#include "subject/ops/pointwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <string>
#include <utility>

#include "subject/ops/scalar_math.h"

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
struct EachLane {
  template <typename D, typename... V>
  HWY_ATTR hn::Vec<D> operator()(D d, V... operands) const {
    // Under ASan, GCC stores to such an array as if it were aligned, even if it did not align it.
    struct alignas(sizeof(hn::Vec<D>)) Lanes : std::array<hn::TFromD<D>, hn::MaxLanes(D())> {};
    const auto stored = [d](hn::Vec<D> x) HWY_ATTR {
      Lanes lanes;
      hn::StoreU(x, d, lanes.data());
      return lanes;
    };
    const auto apply = [](const auto&... lanes) HWY_ATTR {
      Lanes results;
      for (size_t i = 0; i < results.size(); ++i) results[i] = F()(lanes[i]...);
      return results;
    };
    return hn::LoadU(d, apply(stored(operands)...).data());
  }
};

template <typename F>
constexpr EachLane<F> ByLane(F /*function*/) {
  return {};
}

// For integers only.
template <size_t kArity, typename F>
constexpr PointwiseFunction Whole(std::string_view name, F /*function*/) {
  return {.name = name, .arity = kArity, .i64 = RowsOf<int64_t, kArity, F>(), .is_aten_op = false};
}

// A building block for the lowerings of other files.
constexpr PointwiseFunction Internal(PointwiseFunction entry) {
  entry.is_aten_op = false;
  return entry;
}

template <typename D, typename V>
HWY_INLINE V Erf(D d, V x) {
  if constexpr (std::is_same_v<V, Vector>) {
    return ErrorFunction(x);
  } else {
    return ByLane([](auto lane) { return std::erf(lane); })(d, x);
  }
}

template <typename D, typename V>
HWY_INLINE V Sigmoid(D d, V x) {
  const V e = Decay(d, hn::Neg(hn::Abs(x)));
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
    Numeric<1>("relu", [](auto, auto x) HWY_ATTR { return Relu(x); }),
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
    Real<1>("hardsigmoid", [](auto d, auto x) HWY_ATTR { return HardSigmoid(d, x); }),
    Real<1>("hardswish", [](auto d, auto x) HWY_ATTR { return hn::Mul(x, HardSigmoid(d, x)); }),
    Real<1>("acos", ByLane([](auto x) { return std::acos(x); })),
    Real<1>("acosh", ByLane([](auto x) { return std::acosh(x); })),
    Real<1>("asin", ByLane([](auto x) { return std::asin(x); })),
    Real<1>("asinh", ByLane([](auto x) { return std::asinh(x); })),
    Real<1>("atan", ByLane([](auto x) { return std::atan(x); })),
    Real<1>("atanh", ByLane([](auto x) { return std::atanh(x); })),
    Real<1>("cos", ByLane([](auto x) { return std::cos(x); })),
    Real<1>("cosh", ByLane([](auto x) { return std::cosh(x); })),
    Real<1>("erf", [](auto d, auto x) HWY_ATTR { return Erf(d, x); }),
    Real<1>("erfc", ByLane([](auto x) { return std::erfc(x); })),
    Real<1>("exp2", ByLane([](auto x) { return std::exp2(x); })),
    Real<1>("expm1", ByLane([](auto x) { return std::expm1(x); })),
    Real<1>("log10", ByLane([](auto x) { return std::log10(x); })),
    Real<1>("log1p", ByLane([](auto x) { return std::log1p(x); })),
    Real<1>("log2", ByLane([](auto x) { return std::log2(x); })),
    Real<1>("sin", ByLane([](auto x) { return std::sin(x); })),
    Real<1>("sinh", ByLane([](auto x) { return std::sinh(x); })),
    Real<1>("tan", ByLane([](auto x) { return std::tan(x); })),
    Real<1>("mish", ByLane([](auto x) { return x * std::tanh(scalar::Softplus(x)); })),
    Numeric<1>("sign", [](auto d, auto x) HWY_ATTR {
      return hn::Sub(hn::IfThenElseZero(hn::Gt(x, hn::Zero(d)), hn::Set(d, 1)),
                     hn::IfThenElseZero(hn::Lt(x, hn::Zero(d)), hn::Set(d, 1)));
    }),
    Internal(Real<1>("gelu", [](auto d, auto x) HWY_ATTR {
      if constexpr (std::is_same_v<decltype(x), Vector>) {
        return hn::Mul(x, NormalShare(x));
      } else {
        return ByLane([](auto y) { return y * std::erfc(-y / std::numbers::sqrt2) / 2; })(d, x);
      }
    })),
    Internal(Real<1>("gelu_tanh", [](auto d, auto x) HWY_ATTR {
      // (1 + tanh(z)) / 2 is the sigmoid of 2z.
      constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      const auto factor = hn::MulAdd(hn::Mul(x, x), hn::Set(d, 0.044715 * kSlope), hn::Set(d, kSlope));
      return hn::Mul(x, Sigmoid(d, hn::Mul(x, factor)));
    })),
    Internal(Real<1>("log_sigmoid", ByLane([](auto x) { return -scalar::Softplus(-x); }))),
    Internal(Real<3>("softplus", ByLane([](auto x, auto beta, auto threshold) {
      return x * beta > threshold ? x : scalar::Softplus(x * beta) / beta;
    }))),
    Internal(Real<4>("elu", ByLane([](auto x, auto alpha, auto scale, auto input_scale) {
      return scale * (x > 0 ? x : alpha * std::expm1(x * input_scale));
    }))),
    Internal(Real<2>("leaky_relu", [](auto d, auto x, auto slope) HWY_ATTR {
      return hn::IfThenElse(hn::Gt(x, hn::Zero(d)), x, hn::Mul(x, slope));
    })),
    Internal(Real<1>("trunc", [](auto, auto x) HWY_ATTR { return hn::Trunc(x); })),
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

    Predicate<2>("logical_xor", [](auto a, auto b) HWY_ATTR {
      return hn::Xor(IsTrue(a), IsTrue(b));
    }),
    Predicate<1>("isnan", [](auto x) HWY_ATTR { return hn::Not(hn::Eq(x, x)); }),
    Predicate<1>("isfinite", [](auto x) HWY_ATTR { return hn::Not(IsTrue(hn::Sub(x, x))); }),
    Predicate<1>("isinf", [](auto x) HWY_ATTR {
      return hn::And(hn::Eq(x, x), IsTrue(hn::Sub(x, x)));
    }),

    Whole<2>("bitwise_and", [](auto, auto a, auto b) HWY_ATTR { return hn::And(a, b); }),
    Whole<2>("bitwise_or", [](auto, auto a, auto b) HWY_ATTR { return hn::Or(a, b); }),
    Whole<2>("bitwise_xor", [](auto, auto a, auto b) HWY_ATTR { return hn::Xor(a, b); }),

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
    Internal(Real<2>("atan2", ByLane([](auto a, auto b) { return std::atan2(a, b); }))),
    Internal(Numeric<2>("pow", ByLane([](auto a, auto b) {
      return scalar::Power(a, b);
    }))),
    Internal(Numeric<2>("divide_down", ByLane([](auto a, auto b) {
      return scalar::DivideDown(a, b);
    }))),
    Internal(Numeric<2>("divide_toward_zero", ByLane([](auto a, auto b) {
      return scalar::DivideTowardZero(a, b);
    }))),
    Internal(Numeric<2>("floor_divide", ByLane([](auto a, auto b) {
      return scalar::FloorDivide(a, b);
    }))),
    Internal(Numeric<2>("fmod", ByLane([](auto a, auto b) {
      return scalar::Rest(a, b);
    }))),
    Internal(Numeric<2>("remainder", ByLane([](auto a, auto b) {
      return scalar::Modulo(a, b);
    }))),
    Internal(Real<3>("blend", [](auto d, auto a, auto b, auto weight) HWY_ATTR {
      return hn::MulAdd(b, weight, hn::Mul(a, hn::Sub(hn::Set(d, 1), weight)));
    })),
    Internal(Real<5>("quantize", [](auto, auto x, auto factor, auto zero_point, auto low,
                                    auto high) HWY_ATTR {
      return Quantize(x, factor, zero_point, low, high);
    })),
    Internal(Real<3>("dequantize", [](auto, auto code, auto scale, auto zero_point) HWY_ATTR {
      return Dequantize(code, scale, zero_point);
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
