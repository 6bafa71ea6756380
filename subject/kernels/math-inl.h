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

}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
