#include "fuzz/data.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "ir/random.h"

namespace difftest::fuzz {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <typename Element>
Tensor Generate(DType dtype, const Shape& shape, const Element& element) {
  std::vector<double> values(ElementCount(shape));
  for (int64_t i = 0; double& value : values) value = element(i++);
  return Tensor::Of(dtype, shape, values);
}

// The same number in every element, or the same number give or take a little.
double Level(Random& random) {
  constexpr std::array kLevels = {0.1, 1.0, -1.0, 0.3, 1.0 / 3, 7.0, -2.7, 0.7};
  return kLevels.at(random.Below(kLevels.size()));
}

// Halves, the knees of activations, and where exp overflows or underflows in f16 and f32.
double Landmark(Random& random) {
  constexpr std::array kMarks = {0.0, 3.0, 6.0, 11.08, 11.1, 17.0, 87.3, 88.7, 88.75, 103.9, 1e-4};
  const double size = random.Below(3) == 0 ? kMarks.at(random.Below(kMarks.size()))
                                           : static_cast<double>(random.Below(12)) / 2;
  return random.Below(2) == 0 ? size : -size;
}

// Special values first, last, in the middle or all over.
void Sprinkle(const Tensor& x, Random& random) {
  const double largest = RangeOf(x.dtype()).highest;
  const std::array specials = {std::nan(""), std::nan(""), kInfinity, -kInfinity,
                               -0.0,         largest,      -largest};
  const auto put = [&](int64_t i) { x.Set(i, specials.at(random.Below(specials.size()))); };
  if (x.size() < 2) return x.size() == 1 && random.Below(2) == 0 ? put(0) : void();
  const int64_t place = random.Below(4);
  if (place < 3) return put(std::array{int64_t{0}, x.size() - 1, random.Below(x.size())}.at(place));
  for (int64_t i = random.Below(2); i < x.size(); i += 2 + random.Below(8)) put(i);
}

Tensor FillFloats(DType dtype, const Shape& shape, Pattern pattern, Random& random) {
  const auto noise = [&](double scale, double offset) {
    return Generate(dtype, shape, [&](int64_t) { return random.Normal() * scale + offset; });
  };
  const int least = std::ilogb(FormatOf(dtype).least_normal());
  // Up to where a product of two leaves the range, and now and then to its very end.
  const auto exponent = [&] {
    return static_cast<int>(2 + random.Below(random.Below(4) == 0 ? -least - 2 : -least / 2));
  };
  switch (pattern) {
    case Pattern::kWhole:
      return Generate(dtype, shape,
                      [&](int64_t) { return static_cast<double>(random.Below(9) - 4); });
    case Pattern::kConstant:
      return noise(0, Level(random));
    case Pattern::kCancelling:
      return Generate(dtype, shape, [&, level = Level(random)](int64_t i) {
        return (i % 2 == 0 ? level : -level) * (1 + random.Normal() / 16);
      });
    case Pattern::kOffset:
      return noise(1, SizeOf(dtype) <= 2 || random.Below(2) == 0 ? 100 : 1e4);
    case Pattern::kNegative:
      return noise(1, -4);
    case Pattern::kTiny:
      return noise(std::ldexp(1, -exponent()), 0);
    case Pattern::kLarge:
      return noise(std::ldexp(1, exponent()), 0);
    case Pattern::kDenormal:
      return noise(std::ldexp(1, least - static_cast<int>(random.Below(6))), 0);
    case Pattern::kTies:
      return Generate(dtype, shape, [&](int64_t) { return Landmark(random); });
    default:
      Tensor x = noise(1, 0);
      if (pattern == Pattern::kNonFinite) Sprinkle(x, random);
      return x;
  }
}

template <typename T>
T DrawInteger(Pattern pattern, Random& random) {
  constexpr T kLowest = std::numeric_limits<T>::lowest();
  constexpr T kHighest = std::numeric_limits<T>::max();
  const int64_t small = random.Below(19) - (std::is_signed_v<T> ? 9 : 0);
  switch (pattern) {
    case Pattern::kLarge:
    case Pattern::kCancelling:
      return static_cast<T>(random.Next());
    case Pattern::kDenormal:
    case Pattern::kNonFinite:
    case Pattern::kSaturating:
      return std::array<T, 5>{kLowest, kHighest, kHighest, static_cast<T>(-1), 0}.at(
          random.Below(5));
    case Pattern::kNegative:
      return static_cast<T>(-1 - std::abs(small));
    case Pattern::kOffset:
    case Pattern::kTies:
    case Pattern::kTiny: {
      // Where bf16, f16, f32 and f64 stop holding every whole number.
      constexpr std::array kBits = {8, 11, 24, 53};
      const size_t widest = std::bit_width(sizeof(T)) - 1;
      const int bits = kBits.at(pattern == Pattern::kTiny ? random.Below(widest + 1) : widest);
      return static_cast<T>((int64_t{1} << bits) + small / 3);
    }
    default:
      return static_cast<T>(sizeof(T) == 1 && pattern == Pattern::kNormal ? random.Below(256)
                                                                          : small);
  }
}

}  // namespace

Pattern DrawPattern(Draw& draw, CaseKind kind) {
  using enum Pattern;
  return draw.Weighted<Pattern>({{kind == CaseKind::kOp ? 26 : 110, kNormal},
                                 {kind == CaseKind::kOp ? 18 : 36, kWhole},
                                 {6, kConstant},
                                 {5, kCancelling},
                                 {6, kOffset},
                                 {5, kNegative},
                                 {5, kTiny},
                                 {7, kLarge},
                                 {4, kDenormal},
                                 {12, kNonFinite},
                                 {9, kTies}});
}

std::string_view Name(Pattern pattern) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"normal", "exact integer", "constant", "cancelling", "offset", "negative", "tiny", "large",
       "denormal", "non-finite", "ties", "saturating", "chosen"});
  return kNames.at(static_cast<size_t>(pattern));
}

Tensor Fill(DType dtype, const Shape& shape, Pattern pattern, uint64_t seed) {
  Random random(seed, "");
  if (IsFloat(dtype)) return FillFloats(dtype, shape, pattern, random);
  if (dtype == DType::kBool) return FillBetween(dtype, shape, 0, 1, seed);
  Tensor x(dtype, shape);
  VisitDType(dtype, [&]<typename T> {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      const T level = DrawInteger<T>(Pattern::kSaturating, random);
      for (T& element : x.elements<T>())
        element = pattern == Pattern::kConstant ? level : DrawInteger<T>(pattern, random);
    }
  });
  return x;
}

Tensor FillPositive(DType dtype, const Shape& shape, Pattern pattern, uint64_t seed) {
  if (!IsFloat(dtype)) return FillBetween(dtype, shape, 1, dtype == DType::kBool ? 1 : 100, seed);
  const Tensor x = Fill(dtype, shape, pattern, seed);
  return Generate(dtype, shape, [&](int64_t i) { return std::abs(x.At(i)); });
}

Tensor FillBetween(DType dtype, const Shape& shape, int64_t least, int64_t most, uint64_t seed) {
  Random random(seed, "");
  return Generate(dtype, shape, [&](int64_t) {
    return static_cast<double>(least + random.Below(most - least + 1));
  });
}

Tensor FillForQuantizer(DType dtype, const Shape& shape, Pattern pattern, double scale,
                        uint64_t seed) {
  Random random(seed, "");
  const double ulp = 2 * UnitRoundoff(dtype);
  return Generate(dtype, shape, [&](int64_t) {
    if (pattern == Pattern::kSaturating) {
      constexpr std::array kSteps = {100.0, 127.0, 128.0, 256.0, 1e3, 7e4, 1e10, kInfinity};
      const double steps = kSteps.at(random.Below(kSteps.size()));
      return steps * scale * (random.Below(2) == 0 ? 1 : random.Normal());
    }
    const double tie = static_cast<double>(random.Below(40) - 20) + 0.5;
    return tie * scale * (1 + ulp * std::array{0, 0, 0, 1, -1, 8, -8}.at(random.Below(7)));
  });
}

double DrawScale(Draw& draw, DType dtype) {
  const int64_t reach = dtype == DType::kF16 ? 13 : 100;
  const int64_t exponent = draw.OneIn(6) ? draw.Between(-reach, reach) : draw.Between(-8, 1);
  const double mantissa = draw.Flip() ? 1 : 1 + draw.Uniform();
  return RoundTo(dtype, std::ldexp(mantissa, static_cast<int>(exponent)));
}

int64_t DrawZeroPoint(Draw& draw, Range codes) {
  const auto least = static_cast<int64_t>(codes.lowest);
  const auto most = static_cast<int64_t>(codes.highest);
  const int64_t any = draw.Between(least, most);
  return std::clamp(draw.Pick<int64_t>({0, 0, 0, least, most, 1, 127, 128, any, any}), least, most);
}

Tensor Resized(const Tensor& x, size_t axis, int64_t first, int64_t size) {
  Shape shape = x.shape();
  const int64_t before = std::exchange(shape[axis], size);
  if (x.size() == 0) return Tensor::Full(x.dtype(), shape, 1);
  Tensor y(x.dtype(), shape);
  const size_t bytes =
      ElementCount({shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, shape.end()}) *
      SizeOf(x.dtype());
  for (int64_t i = 0; i * bytes < y.bytes().size(); ++i) {
    const int64_t source = i / size * before + (first + i % size) % before;
    std::memcpy(&y.bytes()[i * bytes], &x.bytes()[source * bytes], bytes);
  }
  return y;
}

Tensor Converted(const Tensor& x, DType dtype) {
  const Range range = RangeOf(dtype);
  return Generate(dtype, x.shape(), [&](int64_t i) {
    if (IsFloat(dtype)) return x.At(i);
    return std::isnan(x.At(i))
               ? 0
               : std::clamp(std::round(x.At(i)), range.lowest, std::min(range.highest, 0x1p62));
  });
}

}  // namespace difftest::fuzz
