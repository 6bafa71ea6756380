#pragma once

#include <climits>

#include "harness/judge/testing.h"

// A GPU's sum as a subject for tests. It counts in integers, and shares nothing with the judge's
// model.
namespace difftest::harness {

struct GpuSum {
  size_t block;
  int aligned_bits;
  int kept_bits = 23;
  size_t span = 0;            // Terms after which the sum is moved to f32.
  int least_exponent = -126;  // Of the factors' format.

  float operator()(const Row& a, const Row& b, float start = 0) const {
    if (span == 0) return Over(a, b, 0, a.size(), start);
    for (size_t first = 0; first < a.size(); first += span)
      start += Over(a, b, first, std::min(first + span, a.size()), 0);
    return start;
  }

  float Over(const Row& a, const Row& b, size_t first, size_t last, float sum) const {
    const auto exponent_of = [&](float x) { return std::max(std::ilogb(x), least_exponent); };
    for (; first < last; first += block) {
      const size_t end = std::min(first + block, last);
      int top = sum != 0 ? std::ilogb(sum) : INT_MIN / 2;
      for (size_t k = first; k < end; ++k) {
        if (a[k] != 0 && b[k] != 0) top = std::max(top, exponent_of(a[k]) + exponent_of(b[k]));
      }
      if (top == INT_MIN / 2) continue;
      const double scale = std::ldexp(1, aligned_bits - top);
      auto steps = static_cast<int64_t>(sum * scale);
      for (size_t k = first; k < end; ++k)
        steps += static_cast<int64_t>(double{a[k]} * b[k] * scale);
      const int spare = 63 - std::countl_zero(static_cast<uint64_t>(std::abs(steps))) - kept_bits;
      if (spare > 0) steps -= steps % (int64_t{1} << spare);
      sum = static_cast<float>(static_cast<double>(steps) / scale);
    }
    return sum;
  }
};

inline constexpr GpuSum kHopperSum = {16, 25};
inline constexpr GpuSum kHopperFloat8Sum = {32, 13, 13, 128};

// Each of so many parts is added up alone, and added to a sum that is stored in that dtype.
inline Adder DotInParts(const Adder& dot, size_t count, DType stored = DType::kF32) {
  return [=](const Row& a, const Row& b) {
    const auto size = static_cast<int64_t>((a.size() + count - 1) / count);
    float sum = 0;
    for (int64_t first = 0; first < std::ssize(a); first += size) {
      const int64_t last = std::min(first + size, std::ssize(a));
      const float part =
          dot({a.begin() + first, a.begin() + last}, {b.begin() + first, b.begin() + last});
      sum = static_cast<float>(RoundTo(stored, sum + part));
    }
    return sum;
  };
}

}  // namespace difftest::harness
