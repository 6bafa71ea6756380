// Loads and stores of the types that activations are stored in. In registers all of them are f32.

// Highway includes this once per target, and so the guard toggles.
#if defined(DIFFTEST_KERNELS_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DIFFTEST_KERNELS_LANES_INL_H
#undef DIFFTEST_KERNELS_LANES_INL_H
#else
#define DIFFTEST_KERNELS_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "ir/dtype.h"
#include "subject/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {

template <typename T>
using Tag = hn::Rebind<T, Floats>;

template <typename T>
HWY_INLINE Vector Widen(hn::Vec<Tag<T>> x) {
  if constexpr (std::is_same_v<T, float>) {
    return x;
  } else if constexpr (std::is_integral_v<T>) {
    return hn::ConvertTo(Floats(), hn::PromoteTo(Tag<int32_t>(), x));
  } else if constexpr (std::is_same_v<T, hwy::float16_t> && HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2) {
    // Without F16C, Highway takes the largest exponent for a number's, and loses infinity and NaN.
    const Vector wide = hn::PromoteTo(Floats(), x);
    return hn::IfThenElse(hn::Ge(hn::Abs(wide), hn::Set(Floats(), 0x1p16F)),
                          hn::Or(wide, hn::Inf(Floats())), wide);
  } else {
    return hn::PromoteTo(Floats(), x);
  }
}

template <typename T>
HWY_INLINE hn::Vec<Tag<T>> Narrow(Vector x) {
  if constexpr (std::is_same_v<T, float>) {
    return x;
  } else if constexpr (std::is_integral_v<T>) {
    const auto whole = hn::BitCast(Tag<uint32_t>(), hn::ConvertTo(Tag<int32_t>(), x));
    return hn::BitCast(Tag<T>(), hn::TruncateTo(Tag<uint8_t>(), whole));
  } else {
    return hn::DemoteTo(Tag<T>(), x);
  }
}

// These touch only `count` elements, if that is less than a vector.
template <typename T>
HWY_INLINE Vector LoadWide(const T* from, int64_t count = kLanes) {
  return Widen<T>(HWY_LIKELY(count >= kLanes) ? hn::LoadU(Tag<T>(), from)
                                              : hn::LoadN(Tag<T>(), from, count));
}

template <typename T>
HWY_INLINE void StoreNarrow(Vector x, T* to, int64_t count = kLanes) {
  HWY_LIKELY(count >= kLanes) ? hn::StoreU(Narrow<T>(x), Tag<T>(), to)
                              : hn::StoreN(Narrow<T>(x), Tag<T>(), to, count);
}

// These call `visit.operator()<T>()` with the dtype's type of lane.
template <typename Visitor>
auto VisitFloatLane(DType dtype, const Visitor& visit) {
  if (dtype == DType::kF16) return visit.template operator()<hwy::float16_t>();
  return dtype == DType::kBF16 ? visit.template operator()<hwy::bfloat16_t>()
                               : visit.template operator()<float>();
}

template <typename Visitor>
auto VisitLane(DType dtype, const Visitor& visit) {
  if (dtype == DType::kU8) return visit.template operator()<uint8_t>();
  return dtype == DType::kI8 ? visit.template operator()<int8_t>() : VisitFloatLane(dtype, visit);
}

}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
