#include "reference/ggml_blocks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <span>

#include "ir/error.h"
#include "ir/format.h"
#include "reference/parallel.h"

namespace difftest::reference {
namespace {

using Byte = uint8_t;

// Where a block's parts go.
struct BlockParts {
  float* codes;
  float* offsets;
  float* scales;

  // The 16 elements from `first` on.
  template <typename Level>
  void Write(int64_t first, float scale, Level level) const {
    scales[first / 16] = scale;
    float* __restrict own = codes + first;
#pragma omp simd
    for (int i = 0; i < 16; ++i) own[i] = scale * static_cast<float>(level(i));
  }
};

using Decoder = void (*)(const Byte* block, BlockParts parts);

float HalfAt(const Byte* bytes) {
  Float16 half = {};
  std::memcpy(&half, bytes, sizeof(half));
  return static_cast<float>(ToDouble(half));
}

// 16 bytes hold 32 codes: the low halves come first.
template <typename Level>
void Nibbles(const Byte* bytes, float scale, BlockParts parts, int64_t first, Level level) {
  parts.Write(first, scale, [=](int i) { return level(bytes[i] & 15, i); });
  parts.Write(first + 16, scale, [=](int i) { return level(bytes[i] >> 4, i + 16); });
}

template <int kBits, bool kHasMinimum>
void PlainBlock(const Byte* block, BlockParts parts) {
  const Byte* rest = block + (kHasMinimum ? 4 : 2);
  uint32_t fifth_bits = 0;
  if (kBits == 5) std::memcpy(&fifth_bits, rest, sizeof(fifth_bits));
  constexpr int kZero = kHasMinimum ? 0 : 1 << (kBits - 1);
  Nibbles(rest + (kBits == 5 ? 4 : 0), HalfAt(block), parts, 0, [=](int low, int i) {
    return low + static_cast<int>((fifth_bits >> i & 1U) << 4) - kZero;
  });
  if (kHasMinimum) parts.offsets[0] = HalfAt(block + 2);
}

void ByteBlock(const Byte* block, BlockParts parts) {
  for (const int64_t first : {0, 16})
    parts.Write(first, HalfAt(block),
                [=](int i) { return static_cast<int8_t>(block[2 + first + i]); });
}

void Float4Block(const Byte* block, BlockParts parts) {
  // Twice the numbers of E2M1.
  static constexpr std::array<int8_t, 16> kLevels = {0, 1,  2,  3,  4,  6,  8,  12,
                                                     0, -1, -2, -3, -4, -6, -8, -12};
  Nibbles(block + 1, std::ldexp(1.0F, block[0] - 128), parts, 0,
          [](int code, int) { return kLevels[code]; });
}

int NonlinearLevel(int code, int /*place*/) {
  static constexpr std::array<int8_t, 16> kLevels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                     1,    13,   25,  38,  53,  69,  89,  113};
  return kLevels[code];
}

void NonlinearBlock(const Byte* block, BlockParts parts) {
  Nibbles(block + 2, HalfAt(block), parts, 0, NonlinearLevel);
}

void NonlinearSuperblock(const Byte* block, BlockParts parts) {
  for (int64_t group = 0; group < 8; ++group) {
    const int low = block[4 + group / 2] >> 4 * (group % 2) & 15;
    const int high = block[2 + group / 4] >> 2 * (group % 4) & 3;
    Nibbles(block + 8 + 16 * group, HalfAt(block) * static_cast<float>(low + 16 * high - 32), parts,
            32 * group, NonlinearLevel);
  }
}

// Each 32 bytes hold `8 / kBits` runs of 32 fields. These are the 16 from element `first` on.
template <int kBits>
struct BitFields {
  BitFields(const Byte* all, int64_t first)
      : bytes(all + first / (256 / kBits) * 32 + first % 32),
        shift(static_cast<int>(first % (256 / kBits) / 32 * kBits)) {}

  int operator[](int i) const { return bytes[i] >> shift & ((1 << kBits) - 1); }

  const Byte* bytes;
  int shift;
};

void TwoBitSuperblock(const Byte* block, BlockParts parts) {
  const float scale = HalfAt(block + 80);
  const float minimum = HalfAt(block + 82);
  for (int64_t group = 0; group < 16; ++group) {
    const BitFields<2> low(block + 16, 16 * group);
    parts.Write(16 * group, scale * static_cast<float>(block[group] & 15),
                [=](int i) { return low[i]; });
    parts.offsets[group] = -minimum * static_cast<float>(block[group] >> 4);
  }
}

// Kernels multiply the codes of this and of Q6_K as they are stored, and take their zero point off
// apart.
void ThreeBitSuperblock(const Byte* block, BlockParts parts) {
  const float scale = HalfAt(block + 108);
  for (int64_t group = 0; group < 16; ++group) {
    const int own = (block[96 + group % 8] >> 4 * (group / 8) & 15) +
                    16 * (block[104 + group % 4] >> 2 * (group / 4) & 3);
    const BitFields<1> high(block, 16 * group);
    const BitFields<2> low(block + 32, 16 * group);
    parts.Write(16 * group, scale * static_cast<float>(own - 32),
                [=](int i) { return low[i] + 4 * high[i]; });
    parts.offsets[group] = -4 * parts.scales[group];
  }
}

template <int kBits>
void SuperblockWithMinimums(const Byte* block, BlockParts parts) {
  const float scale = HalfAt(block);
  const float minimum = HalfAt(block + 2);
  // Six bits each. Those of the last four groups lie in the last four bytes, and in the top bits
  // of the others.
  const auto factor = [fields = block + 4](int64_t group, int64_t which) {
    if (group < 4) return static_cast<float>(fields[group + 4 * which] & 63);
    return static_cast<float>((fields[group + 4] >> 4 * which & 15) +
                              16 * (fields[group - 4 + 4 * which] >> 6));
  };
  for (int64_t first = 0; first < 256; first += 16) {
    const BitFields<1> high(block + 16, first);
    const BitFields<4> low(block + (kBits == 5 ? 48 : 16), first);
    parts.Write(first, scale * factor(first / 32, 0),
                [=](int i) { return low[i] + (kBits == 5 ? 16 * high[i] : 0); });
    parts.offsets[first / 32] = -minimum * factor(first / 32, 1);
  }
}

void SixBitSuperblock(const Byte* block, BlockParts parts) {
  const float scale = HalfAt(block + 208);
  for (int64_t first = 0; first < 256; first += 16) {
    const Byte* low = block + first / 128 * 64 + first % 64;
    const int shift = first % 128 < 64 ? 0 : 4;
    const BitFields<2> high(block + 128, first);
    parts.Write(first, scale * static_cast<float>(static_cast<int8_t>(block[192 + first / 16])),
                [=](int i) { return (low[i] >> shift & 15) + 16 * high[i]; });
    parts.offsets[first / 16] = -32 * parts.scales[first / 16];
  }
}

// With the number of offsets in a block.
std::pair<Decoder, int64_t> DecoderOf(const ggml::BlockType& type) {
  static const std::map<std::string_view, std::pair<Decoder, int64_t>> kDecoders = {
      {"q4_0", {PlainBlock<4, false>, 0}},
      {"q4_1", {PlainBlock<4, true>, 1}},
      {"q5_0", {PlainBlock<5, false>, 0}},
      {"q5_1", {PlainBlock<5, true>, 1}},
      {"q8_0", {ByteBlock, 0}},
      {"q2_K", {TwoBitSuperblock, 16}},
      {"q3_K", {ThreeBitSuperblock, 16}},
      {"q4_K", {SuperblockWithMinimums<4>, 8}},
      {"q5_K", {SuperblockWithMinimums<5>, 8}},
      {"q6_K", {SixBitSuperblock, 16}},
      {"iq4_nl", {NonlinearBlock, 0}},
      {"iq4_xs", {NonlinearSuperblock, 0}},
      {"mxfp4", {Float4Block, 0}}};
  return kDecoders.at(type.name);
}

// With a last axis that is so many times as long.
Tensor FloatsLike(Shape shape, int64_t times, int64_t divisor = 1) {
  int64_t& last = shape.at(shape.size() - 1);
  last = last * times / divisor;
  return {DType::kF32, shape};
}

float AsHalf(float x) { return static_cast<float>(RoundTo(DType::kF16, x)); }

// Each step is ggml's own, in f32, since another would tip other ties.
void ConvertBlock(ggml::Partner partner, GgmlKernel::Codes rounding, std::span<const float> x,
                  std::span<float> codes, std::span<float> sums) {
  using enum GgmlKernel::Codes;
  constexpr float kLargestCode = 127;
  if (!std::ranges::all_of(x, [](float y) { return std::isfinite(y); })) {
    std::ranges::fill(codes, NAN);
    std::ranges::fill(sums, NAN);
    return;
  }
  const float largest = std::abs(std::ranges::max(x, {}, [](float y) { return std::abs(y); }));
  const bool is_wide = partner == ggml::Partner::kQ8_K;
  const float step = is_wide ? 1 / (kLargestCode / largest) : largest / kLargestCode;
  const float inverse = is_wide || rounding == kToEven ? kLargestCode / largest : 1 / step;
  for (size_t i = 0; i < x.size(); ++i) {
    const float code = std::isfinite(inverse) ? x[i] * inverse : 0;
    codes[i] = rounding == kAwayByStep && !is_wide ? std::round(code) : std::nearbyint(code);
  }
  for (auto first = codes.begin(); float& sum : sums) {
    const auto last = first + std::ssize(codes) / std::ssize(sums);
    sum = step * std::accumulate(std::exchange(first, last), last, 0.0F);
    if (!is_wide) sum = AsHalf(sum);
  }
  for (const float stored = is_wide ? step : AsHalf(step); float& code : codes) code *= stored;
  // ggml applies the step last, and so need not overflow where these do.
  for (const std::span<float> numbers : {codes, sums})
    std::ranges::replace_if(numbers, [&](float y) { return is_wide && std::isinf(y); }, NAN);
}

}  // namespace

ScaledCodes SplitBlocks(const ggml::BlockType& type, const Tensor& bytes) {
  if (bytes.dtype() != DType::kU8 || bytes.shape().size() < 2 || bytes.shape().back() != type.bytes)
    throw InputError(
        Format("blocks of {} are {} bytes each, not {}", type.name, type.bytes, Describe(bytes)));
  const Decoder decode = DecoderOf(type).first;
  const int64_t groups = DecoderOf(type).second;
  const Shape shape(bytes.shape().begin(), bytes.shape().end() - 1);
  const ScaledCodes parts = {FloatsLike(shape, type.size),
                             groups > 0 ? FloatsLike(shape, groups) : Tensor(),
                             FloatsLike(shape, type.size / 16)};
  const int64_t blocks = bytes.size() / type.bytes;
  const int64_t each = (1 << 16) / type.size;
  ForEachInParallel((blocks + each - 1) / each, [&](int64_t part) {
    for (int64_t i = part * each; i < std::min(blocks, (part + 1) * each); ++i) {
      decode(bytes.data<const Byte>() + i * type.bytes,
             {parts.codes.data<float>() + i * type.size, parts.offsets.data<float>() + i * groups,
              parts.scales.data<float>() + i * type.size / 16});
    }
  });
  return parts;
}

Tensor DecodeBlocks(const ggml::BlockType& type, const Tensor& bytes) {
  const auto [codes, offsets, scales] = SplitBlocks(type, bytes);
  if (offsets.size() == 0) return codes;
  const int64_t group = codes.size() / offsets.size();
  for (auto* next = codes.data<float>(); const float offset : offsets.elements<float>()) {
    for (int64_t i = 0; i < group; ++i) *next++ += offset;
  }
  return codes;
}

ScaledCodes ConvertActivations(ggml::Partner partner, GgmlKernel::Codes rounding, const Tensor& x,
                               int64_t group) {
  const int64_t size = partner == ggml::Partner::kQ8_K ? 256 : 32;
  const ScaledCodes parts = {Tensor(DType::kF32, x.shape()), FloatsLike(x.shape(), 1, group)};
  for (int64_t first = 0; first < x.size(); first += size) {
    ConvertBlock(partner, rounding, x.elements<const float>().subspan(first, size),
                 parts.codes.elements<float>().subspan(first, size),
                 parts.offsets.elements<float>().subspan(first / group, size / group));
  }
  return parts;
}

}  // namespace difftest::reference
