// Faults in rounding: quantizers, accumulators and stores.

#include <algorithm>
#include <bit>
#include <cmath>

#include "fuzz/data.h"
#include "harness/engines/faults/fault.h"

namespace difftest::harness::faults {
namespace {

// The op's codes if it rounded x / scale like that.
Tensor Requantized(const Site& s, const std::function<double(double)>& round) {
  const double scale = s.Number("scale");
  const double zero_point = s.Number("zero_point");
  return Mapped(s.y(), [&, x = s.x(), least = s.Number("quant_min"), most = s.Number("quant_max")](
                           int64_t i, double code) {
    const double steps = x.At(i) / scale;
    return round(steps) == std::nearbyint(steps)
               ? code
               : std::clamp(round(steps) + zero_point, least, most);
  });
}

Wrong HalfInputTruncated(const Site& s) {
  if (s.x().dtype() != DType::kF16) return {};
  return Requantized(s, [](double x) { return std::trunc(x); });
}

Wrong TiesAwayFromZero(const Site& s) {
  return Requantized(s, [](double x) { return std::round(x); });
}

Wrong ZeroPointAddedFirst(const Site& s) {
  return Requantized(s, [odd = std::fmod(s.Number("zero_point"), 2)](double x) {
    return std::nearbyint(x + odd) - odd;
  });
}

Wrong UnsignedWithoutZeroPoint(const Site& s) {
  if (s.Has("zero_point")) return {};
  return Mapped(s.y(), [](int64_t, double y) { return std::max(y, 0.0); });
}

Wrong HugeValueWrapsToTheBottom(const Site& s) {
  if (s.y().dtype() != DType::kU8 || s.Number("zero_point") < 128) return {};
  return Mapped(s.y(), [x = s.x(), scale = s.Number("scale")](int64_t i, double code) {
    return x.At(i) / scale > 0x1p31 ? 0 : code;
  });
}

Wrong FirstZeroPointForAll(const Site& s) {
  if (s.Number("axis") == 0) return {};
  const double first = s.Number("zero_point");
  return s.WithMapped("zero_point", [&](int64_t, double) { return first; });
}

Wrong SymmetricSaturation(const Site& s) {
  if (s.y().dtype() != DType::kI8) return {};
  return Mapped(s.y(), [](int64_t, double code) { return std::max(code, -127.0); });
}

Wrong DifferenceWrapsInAByte(const Site& s) {
  if (s.x().dtype() != DType::kI8) return {};
  return Mapped(s.y(), [codes = s.x(), zero = s.Number("zero_point"), scale = s.Number("scale")](
                           int64_t i, double y) {
    const double difference = codes.At(i) - zero;
    return std::abs(difference + 0.5) < 128 ? y
                                            : (difference - std::copysign(256, difference)) * scale;
  });
}

// The mean of squares less the squared mean, in f32.
Wrong VarianceInOnePass(const Site& s) {
  const Tensor x = s.x();
  const Ints axes = s.List("axes");
  if (axes.size() != 1 || (axes[0] != -1 && axes[0] + 1 != std::ssize(x.shape())) ||
      s.Has("gamma") || s.Has("beta"))
    return {};
  const int64_t length = x.shape().back();
  float mean = 0;
  float variance = 0;
  const auto epsilon = static_cast<float>(s.Number("epsilon", 1e-5));
  return Mapped(s.y(), [&](int64_t i, double) {
    if (i % length == 0) {
      float sum = 0;
      float squares = 0;
      for (int64_t k = i; k < i + length; ++k) {
        sum += static_cast<float>(x.At(k));
        squares += static_cast<float>(x.At(k) * x.At(k));
      }
      mean = sum / static_cast<float>(length);
      variance = squares / static_cast<float>(length) - mean * mean;
    }
    return (x.At(i) - mean) / std::sqrt(variance + epsilon);
  });
}

Wrong PairsSaturate(const Site& s) {
  if (s.y().dtype() != DType::kI32 || !s.Source("self", {"aten._make_per_"})) return {};
  const Tensor a = s.x();
  const Tensor b = s["mat2"];
  const int64_t depth = a.shape()[1];
  const int64_t columns = b.shape()[1];
  return Mapped(s.y(), [&](int64_t i, double sum) {
    const auto term = [&](int64_t k) {
      return a.At(i / columns * depth + k) * b.At(k * columns + i % columns);
    };
    for (int64_t k = 0; k + 1 < depth; k += 2) {
      const double pair = term(k) + term(k + 1);
      sum += std::clamp(pair, -32768.0, 32767.0) - pair;
    }
    return sum;
  });
}

// An f32 operand with only so many bits of fraction.
Tensor Narrowed(const Tensor& x, int bits) {
  const uint32_t last = 1U << (23 - bits);
  return Mapped(x, [last](int64_t, double value) {
    const auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
    return std::isfinite(value) ? std::bit_cast<float>((wide + last / 2) & ~(last - 1)) : value;
  });
}

Wrong Tf32Inputs(const Site& s) {
  if (s.y().dtype() != DType::kF32 || s.x().shape().back() < 16) return {};
  return s.With({{"input", Narrowed(s.x(), 10)}, {"weight", Narrowed(s["weight"], 10)}});
}

Wrong BFloat16Filter(const Site& s) {
  const Shape filter = s["weight"].shape();
  if (s.y().dtype() != DType::kF32 || filter[2] * filter[3] != 1) return {};
  return s.With({{"weight", Narrowed(s["weight"], 7)}});
}

Wrong HalfAccumulator(const Site& s) {
  const Tensor x = s.x();
  if (x.dtype() != DType::kF16 || s.y().dtype() != DType::kF16) return {};
  double sum = 0;
  for (int64_t i = 0; i < x.size(); ++i) sum = RoundTo(DType::kF16, sum + x.At(i));
  return Tensor::Full(DType::kF16, {}, sum);
}

Wrong StoreTruncates(const Site& s) {
  if (s.y().dtype() != DType::kF16) return {};
  std::vector<Site::Change> widened;
  for (const char* name : {"input", "weight", "bias"}) {
    if (s.Has(name)) widened.emplace_back(name, fuzz::Converted(s[name], DType::kF32));
  }
  const Tensor wide = s.With(widened);
  Tensor y = s.y().Clone();
  for (int64_t i = 0; i < y.size(); ++i)
    y.data<uint16_t>()[i] -= std::abs(y.At(i)) > std::abs(wide.At(i)) ? 1 : 0;
  return y;
}

constexpr int64_t kLongSum = 16384;

Wrong LongSumDropsATerm(const Site& s) {
  if (s.y().size() != 1 || s.x().size() < kLongSum || s.y().dtype() != DType::kF32) return {};
  return s.WithMapped("self", [](int64_t i, double x) { return i == kLongSum - 1 ? 0 : x; });
}

Wrong IntegerSumWraps(const Site& s) {
  if (s.x().dtype() != DType::kI32 || s.y().dtype() != DType::kI64) return {};
  return Mapped(
      s.y(), [](int64_t, double sum) { return static_cast<int32_t>(static_cast<int64_t>(sum)); });
}

}  // namespace

Faults Quantization() {
  const std::vector<std::string> per_channel = {"quantized_decomposed.quantize_per_channel",
                                                "quantized_decomposed.dequantize_per_channel"};
  return {
      {"quantize-half-truncates", "f16 input is truncated in place of rounded", Quantizers(),
       HalfInputTruncated},
      {"quantize-ties-away", "an exact tie rounds away from zero", Quantizers(), TiesAwayFromZero},
      {"quantize-zero-point-first", "an odd zero point is added before rounding, which tips ties",
       Quantizers(), ZeroPointAddedFirst},
      {"quantize-huge-wraps",
       "with a zero point of 128 or more, a huge value gives the lowest code", Quantizers(),
       HugeValueWrapsToTheBottom},
      {"quantize-never-lowest", "int8 saturates at -127", {"mil.quantize"}, SymmetricSaturation},
      {"dequantize-absent-zero-point",
       "without a zero point, int8 is clamped as if it were uint8",
       {"mil.dequantize"},
       UnsignedWithoutZeroPoint},
      {"dequantize-difference-wraps",
       "code - zero_point is taken in 8 bits",
       {"quantized_decomposed.dequantize_per_tensor"},
       DifferenceWrapsInAByte},
      {"per-channel-first-zero-point",
       "along an inner axis, every channel gets the first zero point", per_channel,
       FirstZeroPointForAll},
  };
}

Faults Accumulator() {
  const std::vector<std::string> sums = {"aten.sum", "aten.sum.dim_IntList"};
  return {
      {"layer-norm-one-pass",
       "the variance is a mean of squares less a squared mean",
       {"mil.layer_norm"},
       VarianceInOnePass},
      {"int8-pairs-saturate",
       "neighbouring products of codes are added in 16 bits",
       {"aten.mm"},
       PairsSaturate},
      {"linear-tf32",
       "from 16 terms on, f32 operands are rounded to TF32",
       {"aten.linear"},
       Tf32Inputs},
      {"conv-bf16-filter", "a 1x1 filter is packed as bf16", Convolutions(), BFloat16Filter},
      {"sum-f16-accumulator", "f16 is summed in f16", {"aten.sum"}, HalfAccumulator},
      {"conv-f16-truncating-store", "an f16 result is truncated as it is stored", Convolutions(),
       StoreTruncates},
      {"long-sum-drops-a-term", "the last term of a block of 16384 is left out", sums,
       LongSumDropsATerm, kLongSum},
      {"sum-i32-accumulator", "i32 is summed in 32 bits", sums, IntegerSumWraps},
  };
}

}  // namespace difftest::harness::faults
