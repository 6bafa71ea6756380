#pragma once

#include <cstdint>
#include <numbers>
#include <string_view>

namespace difftest {

// SplitMix64, with distributions that use only exact arithmetic, so that every machine draws the
// same numbers. Saved dumps depend on them: they must never change.
class Random {
 public:
  // Each name has a stream of its own, whatever else the model holds.
  Random(uint64_t seed, std::string_view name) : state_(seed) {
    for (const char c : name) state_ = Next() ^ static_cast<uint8_t>(c);
  }

  uint64_t Next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  // In [0, 1).
  double Uniform() { return static_cast<double>(static_cast<int64_t>(Next() >> 11)) * 0x1p-53; }

  // In [0, limit).
  int64_t Below(int64_t limit) {
    return static_cast<int64_t>(Next() % static_cast<uint64_t>(limit));
  }

  // Mean 0, variance 1, bell-shaped: the sum of four uniform numbers.
  double Normal() {
    const uint64_t bits = Next();
    const auto sum = static_cast<int64_t>((bits & 0xFFFF) + (bits >> 16 & 0xFFFF) +
                                          (bits >> 32 & 0xFFFF) + (bits >> 48));
    return static_cast<double>(sum - int64_t{2} * 0xFFFF) * (std::numbers::sqrt3 / 0x10000);
  }

 private:
  uint64_t state_;
};

}  // namespace difftest
