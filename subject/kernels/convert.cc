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

#include "subject/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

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
    count >= kLanes ? ConvertDense(from, to, count) : StoreNarrow(LoadWide(from, count), to, count);
  }
}

template <typename From, typename To>
std::pair<ConvertRow, ConvertRows> Conversions() {
  return {&ConvertOneRow<From, To>, &ConvertDenseRows<From, To>};
}

// A block of 4 by 4 at a time, which every target can do in registers.
HWY_INLINE void TransposeFour(const float* from, int64_t from_pitch, float* to, int64_t to_pitch) {
  const hn::FixedTag<float, 4> d;
  const auto row = [&](int i) HWY_ATTR { return hn::LoadU(d, from + i * from_pitch); };
  const auto low_even = hn::InterleaveLower(d, row(0), row(2));
  const auto low_odd = hn::InterleaveLower(d, row(1), row(3));
  const auto high_even = hn::InterleaveUpper(d, row(0), row(2));
  const auto high_odd = hn::InterleaveUpper(d, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, to);
  hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, to + to_pitch);
  hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d, to + 2 * to_pitch);
  hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d, to + 3 * to_pitch);
}

void TransposeFloats(const float* from, int64_t from_pitch, float* to, int64_t to_pitch,
                     int64_t rows, int64_t count) {
  if (rows >= 4 && count >= 4) {
    // The last block of each side overlaps the one before.
    for (int64_t i = 0; i < count; i += 4) {
      const int64_t column = std::min(i, count - 4);
      for (int64_t j = 0; j < rows; j += 4) {
        const int64_t row = std::min(j, rows - 4);
        TransposeFour(from + row * from_pitch + column, from_pitch, to + column * to_pitch + row,
                      to_pitch);
      }
    }
    return;
  }
  int64_t i = 0;
  // An image's three planes.
  for (; rows == 3 && to_pitch == 3 && i + kLanes <= count; i += kLanes) {
    hn::StoreInterleaved3(LoadWide(from + i), LoadWide(from + from_pitch + i),
                          LoadWide(from + 2 * from_pitch + i), Floats(), to + 3 * i);
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t k = i; k < count; ++k) to[k * to_pitch + row] = from[row * from_pitch + k];
  }
}

// In pieces of a fixed size, which need no call. The last overlaps the one before.
template <size_t kPiece>
HWY_INLINE void CopyInPieces(const std::byte* from, int64_t from_pitch, std::byte* to,
                             int64_t to_pitch, int64_t rows, size_t bytes) {
  for (; rows > 0; --rows, from += from_pitch, to += to_pitch) {
    for (size_t i = 0; i + kPiece < bytes; i += kPiece) hwy::CopyBytes<kPiece>(from + i, to + i);
    hwy::CopyBytes<kPiece>(from + bytes - kPiece, to + bytes - kPiece);
  }
}

template <int64_t kWidth>
void CopyRows(const std::byte* from, int64_t from_pitch, std::byte* to, int64_t to_pitch,
              int64_t rows, int64_t count) {
  const size_t bytes = count * kWidth;
  if (bytes >= 64)
    return CopyInPieces<64>(from, from_pitch * kWidth, to, to_pitch * kWidth, rows, bytes);
  if (bytes >= 16)
    return CopyInPieces<16>(from, from_pitch * kWidth, to, to_pitch * kWidth, rows, bytes);
  CopyInPieces<kWidth>(from, from_pitch * kWidth, to, to_pitch * kWidth, rows, bytes);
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

ConvertRows RowsConversion(DType from, DType to) {
  if (from != to) return VectorConversions(from, to).second;
  return VisitDType(from, []<typename T> { return &CopyRows<sizeof(T)>; });
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {
namespace {

HWY_EXPORT(VectorConversions);
HWY_EXPORT(RowsConversion);
HWY_EXPORT(TransposeFloats);

// As in PyTorch: e4m3fn saturates, e5m2 overflows to infinity, and the others to NaN.
template <typename To>
To ToFloat8(double x) {
  constexpr FloatFormat kFormat = FormatOf(To::kDType);
  constexpr bool kLacksRoom = !kFormat.has_infinity() && To::kDType != DType::kF8E4M3Fn;
  const double size = std::abs(x);
  if (kLacksRoom && size >= kFormat.largest() + kFormat.HalfUlp(kFormat.largest())) return To(NAN);
  // Whatever lies between the two least scales goes up.
  const bool goes_up =
      kFormat.is_scale() && size > kFormat.least_normal() && size < 2 * kFormat.least_normal();
  return To(goes_up ? 2 * kFormat.least_normal() : x);
}

template <typename From, typename To>
To Convert(From value) {
  if constexpr (std::is_same_v<From, To>) {
    return value;
  } else if constexpr (AnyHalf<From> || AnyFloat8<From>) {
    return Convert<double, To>(ToDouble(value));
  } else if constexpr (AnyFloat8<To>) {
    return ToFloat8<To>(static_cast<float>(value));
  } else if constexpr (AnyHalf<To>) {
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
  return DIFFTEST_FOR_TARGET(RowsConversion, target)(from, to);
}

Transpose FindTransposition(SimdTarget target) {
  return DIFFTEST_FOR_TARGET(TransposeFloats, target);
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
