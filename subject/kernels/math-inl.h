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
HWY_INLINE Vector LoadUpTo(const float* from, int64_t count) {
  return HWY_LIKELY(count >= kLanes) ? hn::LoadU(Floats(), from) : hn::LoadN(Floats(), from, count);
}

HWY_INLINE void StoreUpTo(Vector value, float* to, int64_t count) {
  HWY_LIKELY(count >= kLanes) ? hn::StoreU(value, Floats(), to)
                              : hn::StoreN(value, Floats(), to, count);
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
  const V clamped = hn::Clamp(x, hn::Set(d, -105), hn::Set(d, 100));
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
