#pragma once

#include <cstddef>
#include <vector>

#include "ir/dtype.h"

namespace difftest::reference {

// What one element of a sum adds up.
struct Terms {
  std::vector<double> main;
  size_t taps = 1;                   // For a convolution, `main` is channels × taps.
  std::vector<double> addends = {};  // Biases and residuals, which may come first or last.
  double earlier = 0;                // The replayed error of adding first and scaling afterwards.

  // Every term times `factor`. An engine may apply it to the terms or to their sum.
  Terms Scaled(double factor) const;
  Terms Plus(const Terms& other) const;
};

// The largest error that summing makes: in order, in 16 lanes and pairwise, channel-major and
// tap-major. On constant or few-valued data the roundings all lean one way, and this shows it.
double LargestReplayedError(const Terms& terms, DType accumulator = DType::kF32);

// The root of the sum of the partial sums' squares, in whichever number of lanes makes it largest.
// Each of those sums is rounded.
double LargestPartialSums(const Terms& terms);

}  // namespace difftest::reference
