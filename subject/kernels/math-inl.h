// Vector helpers with PyTorch's treatment of NaN and infinity, which Highway's own lack.

// Highway includes this once per target, and so the guard toggles.
#if defined(DIFFTEST_KERNELS_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DIFFTEST_KERNELS_MATH_INL_H
#undef DIFFTEST_KERNELS_MATH_INL_H
#else
#define DIFFTEST_KERNELS_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr int64_t kLanes = hn::MaxLanes(Floats());

// These touch only `count` elements, if that is less than a vector.
template <typename T>
HWY_INLINE hn::Vec<hn::ScalableTag<T>> LoadUpTo(const T* from, int64_t count) {
  const hn::ScalableTag<T> d;
  return HWY_LIKELY(count >= int64_t{hn::MaxLanes(d)}) ? hn::LoadU(d, from)
                                                       : hn::LoadN(d, from, count);
}

template <typename V, typename T>
HWY_INLINE void StoreUpTo(V value, T* to, int64_t count) {
  const hn::ScalableTag<T> d;
  HWY_LIKELY(count >= int64_t{hn::MaxLanes(d)}) ? hn::StoreU(value, d, to)
                                                : hn::StoreN(value, d, to, count);
}

// What no element is less than.
template <typename D>
HWY_INLINE hn::Vec<D> Lowest(D d) {
  using T = hn::TFromD<D>;
  if constexpr (hwy::IsFloat<T>()) return hn::Neg(hn::Inf(d));
  return hn::Set(d, hwy::LowestValue<T>());
}

// A comparison with NaN is false, so these give `b` if it is NaN, and `a` if that is.
template <typename V>
HWY_INLINE V Maximum(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::Not(hn::Eq(a, a))), a, b);
}

template <typename V>
HWY_INLINE V Minimum(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::Not(hn::Eq(a, a))), a, b);
}

template <typename V>
HWY_INLINE V Relu(V x) {
  return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(hn::DFromV<V>())), x);
}

// It keeps a NaN. The limits must be numbers.
template <typename V>
HWY_INLINE V ClampToNumbers(V x, V low, V high) {
  const V raised = hn::IfThenElse(hn::Le(x, low), low, x);
  return hn::IfThenElse(hn::Ge(raised, high), high, raised);
}

template <typename D, typename V>
HWY_INLINE V HardSigmoid(D d, V x) {
  return hn::Mul(ClampToNumbers(hn::Add(x, hn::Set(d, 3)), hn::Zero(d), hn::Set(d, 6)),
                 hn::Set(d, 1.0 / 6));
}

template <typename V>
HWY_INLINE V Quantize(V x, V factor, V zero_point, V low, V high) {
  return ClampToNumbers(hn::Add(hn::Round(hn::Mul(x, factor)), zero_point), low, high);
}

template <typename V>
HWY_INLINE V Dequantize(V code, V scale, V zero_point) {
  return hn::Mul(hn::Sub(code, zero_point), scale);
}

template <typename D, typename V>
HWY_INLINE V Exponential(D d, V x) {
  // Far enough out to give infinity and zero, and within the range where Exp is valid.
  constexpr bool kIsDouble = sizeof(hn::TFromD<D>) == sizeof(double);
  const V clamped =
      hn::Clamp(x, hn::Set(d, kIsDouble ? -750 : -105), hn::Set(d, kIsDouble ? 720 : 100));
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(d, clamped));
}

template <typename D, typename V>
HWY_INLINE V Logarithm(D d, V x) {
  V y = hn::IfThenElse(hn::IsFinite(x), hn::Log(d, x), x);
  y = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Neg(hn::Inf(d)), y);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::NaN(d), y);
}

// The highest power's coefficient comes first.
template <typename... Coefficients>
HWY_INLINE Vector Polynomial(Vector x, float first, Coefficients... rest) {
  Vector y = hn::Set(Floats(), first);
  ((y = hn::MulAdd(y, x, hn::Set(Floats(), rest))), ...);
  return y;
}

// Minimax fits of erf(x)/x − 1 below 1, and of log(erfc(x)) up to 4, from where it rounds to 1.
// It is within 2 ulp.
HWY_INLINE Vector ErrorFunction(Vector x) {
  const Floats d;
  const Vector one = hn::Set(d, 1);
  const Vector size = hn::Min(hn::Abs(x), hn::Set(d, 4));
  const Vector excess = Polynomial(hn::Mul(x, x), 7.85378725e-5F, -8.01017333e-4F, 5.18832542e-3F,
                                   -0.026853811F, 0.112835854F, -0.37612626F, 0.128379166F);
  const Vector tail =
      hn::Exp(d, Polynomial(size, -2.16867611e-5F, 4.41335258e-4F, -4.20455588e-3F, 0.0252082404F,
                            -0.108418547F, -0.633219898F, -1.12957835F, 1.8803688e-4F));
  return hn::IfThenElse(hn::Ge(hn::Abs(x), one), hn::CopySign(hn::Sub(one, tail), x),
                        hn::MulAdd(x, excess, x));
}

}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
