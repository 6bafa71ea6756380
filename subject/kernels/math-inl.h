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
#include <numbers>
#include <type_traits>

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

// These keep a NaN in `x`, as x86's own instructions do in their second operand.
template <typename V>
HWY_INLINE V AtLeast(V x, V low) {
  return HWY_ARCH_X86 ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}

template <typename V>
HWY_INLINE V AtMost(V x, V high) {
  return HWY_ARCH_X86 ? hn::Min(high, x) : hn::IfThenElse(hn::Gt(x, high), high, x);
}

template <typename V>
HWY_INLINE V Relu(V x) {
  return AtLeast(x, hn::Zero(hn::DFromV<V>()));
}

template <typename D, typename V>
HWY_INLINE V HardSigmoid(D d, V x) {
  return hn::Mul(AtMost(Relu(hn::Add(x, hn::Set(d, 3))), hn::Set(d, 6)), hn::Set(d, 1.0 / 6));
}

template <typename V>
HWY_INLINE V Quantize(V x, V factor, V zero_point, V low, V high) {
  return AtMost(AtLeast(hn::Add(hn::Round(hn::Mul(x, factor)), zero_point), low), high);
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

// NOLINTBEGIN(modernize-use-std-numbers): these only come near such numbers.

// For x up to 0, in half the instructions. It is 2^k · exp(r), with a minimax fit for the rest r.
template <typename D, typename V>
HWY_INLINE V Decay(D d, V x) {
  if constexpr (std::is_same_v<V, Vector>) {
    // The sum has k + 64 in its lowest bits, as a float's exponent would. That is never denormal.
    constexpr float kRounder = 0x1.8p23F + 127 + 64;
    constexpr float kBack = 0x1p-64F;
    x = AtLeast(x, hn::Set(d, -105));
    const V sum = hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<float>), hn::Set(d, kRounder));
    const V k = hn::Sub(sum, hn::Set(d, kRounder));
    const V r =
        hn::MulAdd(k, hn::Set(d, 2.12194440e-4F), hn::NegMulAdd(k, hn::Set(d, 0x1.63p-1F), x));
    const V power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), sum)));
    return hn::Mul(power,
                   Polynomial(r, 1.38145674e-3F * kBack, 8.368738e-3F * kBack, 0.041668389F * kBack,
                              0.166665211F * kBack, 0.49999994F * kBack, kBack, kBack));
  } else {
    return Exponential(d, x);
  }
}

// The standard normal distribution function, from a minimax fit of its tail's logarithm. Its
// absolute error is under 2^-23.
HWY_INLINE Vector NormalShare(Vector x) {
  const Floats d;
  const Vector tail = Decay(
      d, Polynomial(hn::Abs(x), -1.29534862e-6F, 2.02759293e-5F, -1.00291676e-4F, -1.53728892e-4F,
                    4.95947385e-3F, -0.0364226736F, -0.318290085F, -0.797886014F, -0.693147182F));
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(hn::Set(d, 1), tail));
}

// NOLINTEND(modernize-use-std-numbers)

// Minimax fits of erf(x)/x − 1 below 1, and of log(erfc(x)) up to 4, from where it rounds to 1.
// It is within 2 ulp.
HWY_INLINE Vector ErrorFunction(Vector x) {
  const Floats d;
  const Vector one = hn::Set(d, 1);
  const Vector size = hn::Min(hn::Abs(x), hn::Set(d, 4));
  const Vector excess = Polynomial(hn::Mul(x, x), 7.85378725e-5F, -8.01017333e-4F, 5.18832542e-3F,
                                   -0.026853811F, 0.112835854F, -0.37612626F, 0.128379166F);
  const Vector tail =
      Decay(d, Polynomial(size, -2.16867611e-5F, 4.41335258e-4F, -4.20455588e-3F, 0.0252082404F,
                          -0.108418547F, -0.633219898F, -1.12957835F, 1.8803688e-4F));
  return hn::IfThenElse(hn::Ge(hn::Abs(x), one), hn::CopySign(hn::Sub(one, tail), x),
                        hn::MulAdd(x, excess, x));
}

}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
