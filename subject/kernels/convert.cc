#include "subject/kernels/convert.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/convert.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

template <typename T>
using Tag = hn::Rebind<T, Floats>;

template <typename T>
HWY_INLINE Vector Widen(hn::Vec<Tag<T>> x) {
  if constexpr (std::is_same_v<T, float>) {
    return x;
  } else if constexpr (std::is_integral_v<T>) {
    return hn::ConvertTo(Floats(), hn::PromoteTo(Tag<int32_t>(), x));
  } else if constexpr (std::is_same_v<T, hwy::float16_t> && HWY_TARGET > HWY_AVX2) {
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

// Fills `count` elements, at least a vector's, with `vector_at(i)`. The last vector overlaps the
// one before, which is cheaper than a mask.
template <typename T, typename VectorAt>
HWY_INLINE void Fill(T* to, int64_t count, const VectorAt& vector_at) {
  for (int64_t i = 0; i < count - kLanes; i += kLanes) hn::StoreU(vector_at(i), Tag<T>(), to + i);
  hn::StoreU(vector_at(count - kLanes), Tag<T>(), to + count - kLanes);
}

template <typename From, typename To>
HWY_INLINE void ConvertDense(const From* from, To* to, int64_t count) {
  Fill(to, count, [&](int64_t i) HWY_ATTR {
    return Narrow<To>(Widen<From>(hn::LoadU(Tag<From>(), from + i)));
  });
}

// Strided and short rows pass through buffers of whole vectors.
template <typename From, typename To>
void ConvertBuffered(const From* from, int64_t from_stride, To* to, int64_t to_stride,
                     int64_t count) {
  constexpr int64_t kBatch = 64;
  std::array<From, kBatch> in = {};
  std::array<To, kBatch> out;
  for (; count > 0; count -= kBatch, from += kBatch * from_stride, to += kBatch * to_stride) {
    const int64_t size = std::min(count, kBatch);
    for (int64_t i = 0; i < size; ++i) in[i] = from[i * from_stride];
    if (to_stride == 1 && size >= kLanes) {
      ConvertDense(in.data(), to, size);
      continue;
    }
    ConvertDense(in.data(), out.data(), std::max(size, kLanes));
    for (int64_t i = 0; i < size; ++i) to[i * to_stride] = out[i];
  }
}

template <typename From, typename To>
void ConvertOneRow(const std::byte* from_bytes, int64_t from_stride, std::byte* to_bytes,
                   int64_t to_stride, int64_t count) {
  const auto* from = reinterpret_cast<const From*>(from_bytes);
  auto* to = reinterpret_cast<To*>(to_bytes);
  if (count < kLanes || to_stride != 1 || from_stride > 1)
    return ConvertBuffered(from, from_stride, to, to_stride, count);
  if (from_stride == 1) return ConvertDense(from, to, count);
  const auto repeated = Narrow<To>(Widen<From>(hn::Set(Tag<From>(), *from)));
  Fill(to, count, [&](int64_t /*i*/) HWY_ATTR { return repeated; });
}

template <typename From, typename To>
void ConvertDenseRows(const std::byte* from_bytes, int64_t from_pitch, std::byte* to_bytes,
                      int64_t to_pitch, int64_t rows, int64_t count) {
  const auto* from = reinterpret_cast<const From*>(from_bytes);
  auto* to = reinterpret_cast<To*>(to_bytes);
  for (; rows > 0; --rows, from += from_pitch, to += to_pitch) {
    count >= kLanes ? ConvertDense(from, to, count) : ConvertBuffered(from, 1, to, 1, count);
  }
}

template <typename From, typename To>
std::pair<ConvertRow, ConvertRows> Conversions() {
  return {&ConvertOneRow<From, To>, &ConvertDenseRows<From, To>};
}

template <typename Visitor>
std::pair<ConvertRow, ConvertRows> VisitLane(DType dtype, const Visitor& visit) {
  if (dtype == DType::kF32) return visit.template operator()<float>();
  if (dtype == DType::kF16) return visit.template operator()<hwy::float16_t>();
  if (dtype == DType::kBF16) return visit.template operator()<hwy::bfloat16_t>();
  return dtype == DType::kU8 ? visit.template operator()<uint8_t>()
                             : visit.template operator()<int8_t>();
}

std::pair<ConvertRow, ConvertRows> VectorConversions(DType from, DType to) {
  if (!IsActivationType(from) || !IsActivationType(to)) return {};
  if (from == DType::kF32)
    return VisitLane(to, []<typename To> { return Conversions<float, To>(); });
  if (to == DType::kF32)
    return VisitLane(from, []<typename From> { return Conversions<From, float>(); });
  // An image's pixels.
  if (from == DType::kU8 && to == DType::kF16) return Conversions<uint8_t, hwy::float16_t>();
  return {};
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {
namespace {

HWY_EXPORT(VectorConversions);

template <typename T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <typename From, typename To>
To Convert(From value) {
  if constexpr (std::is_same_v<From, To>) {
    return value;
  } else if constexpr (kIsHalf<From>) {
    return Convert<double, To>(ToDouble(value));
  } else if constexpr (kIsHalf<To>) {
    return static_cast<To>(static_cast<float>(value));  // PyTorch goes through f32 too.
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    if (value >= 0x1p63 && value < 0x1p64) return static_cast<To>(static_cast<uint64_t>(value));
    // C++ leaves this undefined out of range. We give what x86 does.
    const bool in_range = value >= -0x1p63 && value < 0x1p63;
    return static_cast<To>(in_range ? static_cast<int64_t>(value)
                                    : std::numeric_limits<int64_t>::min());
  } else {
    return static_cast<To>(value);
  }
}

template <typename From, typename To>
void ConvertElements(const std::byte* from_bytes, int64_t from_stride, std::byte* to_bytes,
                     int64_t to_stride, int64_t count) {
  const auto* from = reinterpret_cast<const From*>(from_bytes);
  auto* to = reinterpret_cast<To*>(to_bytes);
  if (std::is_same_v<From, To> && from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * sizeof(To));
  } else if (from_stride == 0 && to_stride == 1) {
    // Doubling what is there lets memcpy's wide stores do the work.
    *to = Convert<From, To>(*from);
    for (int64_t done = 1; done < count; done *= 2)
      std::memcpy(to + done, to, std::min(done, count - done) * sizeof(To));
  } else {
    for (int64_t i = 0; i < count; ++i)
      to[i * to_stride] = Convert<From, To>(from[i * from_stride]);
  }
}

}  // namespace

ConvertRows FindRowsConversion(DType from, DType to, SimdTarget target) {
  return DIFFTEST_FOR_TARGET(VectorConversions, target)(from, to).second;
}

ConvertRow FindConversion(DType from, DType to, SimdTarget target) {
  if (const ConvertRow vectors = DIFFTEST_FOR_TARGET(VectorConversions, target)(from, to).first)
    return vectors;
  return VisitDType(from, [&]<typename From> {
    return VisitDType(to, []<typename To>() -> ConvertRow { return &ConvertElements<From, To>; });
  });
}

}  // namespace difftest::subject
#endif
