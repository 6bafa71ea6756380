#include "subject/kernels/blocks.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "subject/kernels/dot_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/blocks.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

using Ints = Tag<int32_t>;
using IntVector = hn::Vec<Ints>;
using Bytes = hn::Repartition<uint8_t, Ints>;
using SignedBytes = hn::Repartition<int8_t, Ints>;

constexpr int kVectors = 4;

// One vector of columns, block after block.
class Cursor {
 public:
  Cursor() = default;
  Cursor(const BlockColumns& columns, int64_t vector, int64_t block = 0)
      : ahead_(columns.group_bytes) {
    const int64_t column = columns.first + std::min(vector, (columns.count - 1) / kLanes) * kLanes;
    lane_ = column % BlockLayout::kGroup;
    head_ = columns.packed + column / BlockLayout::kGroup * columns.group_bytes +
            block * columns.layout->block_bytes();
  }

  HWY_INLINE Vector Scales(const BlockLayout& layout) const {
    __builtin_prefetch(head_ + lane_ * layout.scale_bytes + ahead_);
    return layout.scale_bytes == 2
               ? LoadWide(reinterpret_cast<const hwy::float16_t*>(head_) + lane_)
               : LoadWide(reinterpret_cast<const float*>(head_) + lane_);
  }
  HWY_INLINE IntVector ZeroPoints(const BlockLayout& layout) const {
    if (layout.zero_point) return hn::Set(Ints(), *layout.zero_point);
    const auto* bytes = reinterpret_cast<const uint8_t*>(head_);
    return hn::PromoteTo(
        Ints(),
        hn::LoadU(Tag<uint8_t>(), bytes + BlockLayout::kGroup * layout.scale_bytes + lane_));
  }
  // `offset` is that of a row of words in the block.
  HWY_INLINE IntVector Words(int64_t offset) const {
    const std::byte* words = head_ + offset + lane_ * sizeof(int32_t);
    __builtin_prefetch(words + ahead_);
    return hn::LoadU(Ints(), reinterpret_cast<const int32_t*>(words));
  }
  HWY_INLINE void Advance(int64_t bytes) { head_ += bytes; }

 private:
  const std::byte* head_ = nullptr;
  int64_t lane_ = 0;
  int64_t ahead_ = 0;  // To the same place in the next group, which is fetched meanwhile.
};

// A whole number below 2^23 is the mantissa of the float that is 2^23 more, which saves converting.
HWY_INLINE Vector Raised(IntVector x) {
  return hn::Or(hn::BitCast(Floats(), x), hn::Set(Floats(), 0x1p23F));
}

// Code `i` of each word, less its zero point.
template <int kBits>
HWY_INLINE Vector Centered(IntVector words, int i, Vector raised_zero_points) {
  const IntVector shifted = hn::ShiftRightSame(words, i % 4 * 8 + i / 4 * 4);
  const Vector mask = hn::BitCast(Floats(), hn::Set(Ints(), (1 << kBits) - 1));
  return hn::Sub(hn::OrAnd(hn::Set(Floats(), 0x1p23F), hn::BitCast(Floats(), shifted), mask),
                 raised_zero_points);
}

// Adds up what `sum_block(cursors, block, k, end, totals)` adds for the terms of each block.
template <typename SumBlock>
HWY_INLINE void SumBlocks(const BlockColumns& columns, const BlockLayout& layout, float* sums,
                          const SumBlock& sum_block) {
  const int64_t block_bytes = layout.block_bytes();
  for (int64_t first = 0; first * kLanes < columns.count; first += kVectors) {
    std::array<Cursor, kVectors> cursors;
    std::array<Vector, kVectors> totals;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      cursors[v] = {columns, first + v};
      totals[v] = hn::Zero(Floats());
    }
    for (int64_t block = 0, k = 0; k < layout.depth; ++block, k += layout.block) {
      sum_block(cursors, block, k, std::min(k + layout.block, layout.depth), totals);
#pragma GCC unroll 4
      for (Cursor& cursor : cursors) cursor.Advance(block_bytes);
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) StoreNarrow(totals[v], sums + (first + v) * kLanes);
  }
}

template <int kBits>
void Multiply(const float* row, const BlockColumns& columns, float* out) {
  const BlockLayout layout = *columns.layout;
  SumBlocks(columns, layout, out,
            [&](const auto& cursors, int64_t /*block*/, int64_t k, int64_t end, auto& totals)
                HWY_ATTR __attribute__((always_inline)) {
                  std::array<Vector, kVectors> sums;
                  std::array<Vector, kVectors> zero_points;
#pragma GCC unroll 4
                  for (int v = 0; v < kVectors; ++v) {
                    sums[v] = hn::Zero(Floats());
                    zero_points[v] = Raised(cursors[v].ZeroPoints(layout));
                  }
                  for (int64_t at = layout.head_bytes(); k < end;
                       k += 32 / kBits, at += BlockLayout::kWordRowBytes) {
                    std::array<IntVector, kVectors> words;
#pragma GCC unroll 4
                    for (int v = 0; v < kVectors; ++v) words[v] = cursors[v].Words(at);
#pragma GCC unroll 8
                    for (int i = 0; i < 32 / kBits; ++i) {
#pragma GCC unroll 4
                      for (int v = 0; v < kVectors; ++v) {
                        sums[v] = hn::MulAdd(Centered<kBits>(words[v], i, zero_points[v]),
                                             hn::Set(Floats(), row[k + i]), sums[v]);
                      }
                    }
                  }
#pragma GCC unroll 4
                  for (int v = 0; v < kVectors; ++v)
                    totals[v] = hn::MulAdd(sums[v], cursors[v].Scales(layout), totals[v]);
                });
}

// Adds the products of each word's codes with those of the row.
template <int kBits>
HWY_INLINE IntVector AddProducts(IntVector words, const int8_t* row, IntVector sums) {
  const auto quad = [&](int i) HWY_ATTR {
    int32_t codes = 0;
    std::memcpy(&codes, row + i, sizeof(codes));
    return hn::BitCast(SignedBytes(), hn::Set(Ints(), codes));
  };
  if constexpr (kBits == 8)
    return hn::SumOfMulQuadAccumulate(Ints(), hn::BitCast(Bytes(), words), quad(0), sums);
  const auto half = [](IntVector x) HWY_ATTR {
    return hn::BitCast(Bytes(), hn::And(x, hn::Set(Ints(), 0x0F0F0F0F)));
  };
  const auto low = half(words);
  const auto high = half(hn::ShiftRight<4>(words));
  if constexpr (HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3_DL) {
    // Without VNNI. Codes of 4 bits cannot saturate this.
    const hn::Repartition<int16_t, Ints> d;
    const auto pairs = hn::Add(hn::SatWidenMulPairwiseAdd(d, low, quad(0)),
                               hn::SatWidenMulPairwiseAdd(d, high, quad(4)));
    return hn::Add(sums, hn::WidenMulPairwiseAdd(Ints(), pairs, hn::Set(d, 1)));
  } else {
    return hn::SumOfMulQuadAccumulate(Ints(), high, quad(4),
                                      hn::SumOfMulQuadAccumulate(Ints(), low, quad(0), sums));
  }
}

template <int kBits>
void MultiplyCodes(const CodedRow& given, const BlockColumns& columns, float* out) {
  const BlockLayout layout = *columns.layout;
  const CodedRow row = given;
  SumBlocks(columns, layout, out,
            [&](const auto& cursors, int64_t block, int64_t k, int64_t end, auto& totals) HWY_ATTR
            __attribute__((always_inline)) {
              std::array<IntVector, kVectors> sums;
#pragma GCC unroll 4
              for (int v = 0; v < kVectors; ++v)
                sums[v] = hn::Mul(cursors[v].ZeroPoints(layout), hn::Set(Ints(), -row.sums[block]));
              for (int64_t at = layout.head_bytes(); k < end;
                   k += 32 / kBits, at += BlockLayout::kWordRowBytes) {
#pragma GCC unroll 4
                for (int v = 0; v < kVectors; ++v)
                  sums[v] = AddProducts<kBits>(cursors[v].Words(at), row.codes + k, sums[v]);
              }
#pragma GCC unroll 4
              for (int v = 0; v < kVectors; ++v) {
                const Vector scales =
                    hn::Mul(cursors[v].Scales(layout), hn::Set(Floats(), row.steps[block]));
                totals[v] = hn::MulAdd(hn::ConvertTo(Floats(), sums[v]), scales, totals[v]);
              }
            });
}

template <int kBits>
void WidenBlocks(const BlockColumns& columns, int64_t first_block, int64_t blocks, float* panel) {
  const BlockLayout layout = *columns.layout;
  const int64_t vectors = DivideUp(columns.count, kLanes);
  const int64_t end = std::min(blocks * layout.block, layout.depth - first_block * layout.block);
  for (int64_t v = 0; v < vectors; ++v) {
    Cursor cursor(columns, v, first_block);
    for (int64_t k = 0; k < end; cursor.Advance(layout.block_bytes())) {
      const Vector scales = cursor.Scales(layout);
      const Vector zero_points = Raised(cursor.ZeroPoints(layout));
      for (int64_t at = layout.head_bytes(), last = std::min(k + layout.block, end); k < last;
           at += BlockLayout::kWordRowBytes) {
        const IntVector words = cursor.Words(at);
#pragma GCC unroll 8
        for (int i = 0; i < 32 / kBits; ++i, ++k) {
          StoreNarrow(hn::Mul(Centered<kBits>(words, i, zero_points), scales),
                      panel + (k * vectors + v) * kLanes);
        }
      }
    }
  }
}

// As integers, the sizes of floats keep their order, and NaN is the largest.
HWY_INLINE float LargestSize(const float* row, int64_t length) {
  IntVector most = hn::Zero(Ints());
  for (int64_t i = 0; i < length; i += kLanes)
    most = hn::Max(most, hn::BitCast(Ints(), hn::Abs(LoadWide(row + i))));
  return hwy::BitCastScalar<float>(hn::ReduceMax(Ints(), most));
}

bool IsTame(const BlockLayout& layout, const float* row) {
  bool is_tame = true;
  for (int64_t k = 0; k < layout.depth; k += layout.block) {
    const float size = LargestSize(row + k, layout.block);
    is_tame &= size == 0 || (size >= 0x1p-50F && size <= 0x1p50F);
  }
  return is_tame;
}

void QuantizeRow(const BlockLayout& layout, const float* row, const CodedRow& coded) {
  for (int64_t block = 0, k = 0; k < layout.depth; ++block) {
    const float size = LargestSize(row + k, layout.block);
    const Vector factor = hn::Set(Floats(), size == 0 ? 0 : INT8_MAX / size);
    IntVector sums = hn::Zero(Ints());
    for (const int64_t end = k + layout.block; k < end; k += kLanes) {
      const IntVector codes = hn::NearestInt(hn::Mul(LoadWide(row + k), factor));
      hn::StoreU(hn::DemoteTo(Tag<int8_t>(), codes), Tag<int8_t>(), coded.codes + k);
      sums = hn::Add(sums, codes);
    }
    coded.steps[block] = size / INT8_MAX;
    coded.sums[block] = hn::ReduceSum(Ints(), sums);
  }
}

BlockKernels BlockKernelsOf(int64_t bits) {
  if (bits == 4) return {&IsTame, &Multiply<4>, &QuantizeRow, &MultiplyCodes<4>, &WidenBlocks<4>};
  return {&IsTame, &Multiply<8>, &QuantizeRow, &MultiplyCodes<8>, &WidenBlocks<8>};
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(BlockKernelsOf);

BlockKernels BlockKernelsFor(const BlockLayout& layout, SimdTarget target) {
  return DIFFTEST_FOR_TARGET(BlockKernelsOf, target)(layout.bits);
}

}  // namespace difftest::subject
#endif
