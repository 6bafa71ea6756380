#include "reference/bounds/replay.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

namespace difftest::reference {
namespace {

using Floats = std::span<const float>;

float Add(DType accumulator, float a, float b) {
  return accumulator == DType::kF32 ? a + b
                                    : static_cast<float>(RoundTo(accumulator, double{a} + b));
}

float InOrder(DType accumulator, Floats terms) {
  float sum = 0;
  for (const float term : terms) sum = Add(accumulator, sum, term);
  return sum;
}

float Pairwise(DType accumulator, Floats terms) {
  if (terms.size() <= 2) return InOrder(accumulator, terms);
  return Add(accumulator, Pairwise(accumulator, terms.first(terms.size() / 2)),
             Pairwise(accumulator, terms.subspan(terms.size() / 2)));
}

float InLanes(DType accumulator, Floats terms) {
  std::array<float, 16> lanes{};
  for (size_t i = 0; i < terms.size(); ++i) {
    float& lane = lanes.at(i % lanes.size());
    lane = Add(accumulator, lane, terms[i]);
  }
  return Pairwise(accumulator, lanes);
}

// In order, with FMA. Products that would round onto a tie then all fall to one side of it.
float Fused(const Terms& terms) {
  auto sum = static_cast<float>(std::accumulate(terms.addends.begin(), terms.addends.end(), 0.0));
  for (const double term : terms.main) sum = static_cast<float>(sum + term);
  return sum;
}

}  // namespace

Terms Terms::Scaled(double factor) const {
  Terms scaled = *this;
  for (double& term : scaled.main) term *= factor;
  for (double& term : scaled.addends) term *= factor;
  scaled.earlier = LargestReplayedError(*this) * std::abs(factor);
  return scaled;
}

Terms Terms::Plus(const Terms& other) const {
  Terms both = *this;
  if (main.empty()) both.taps = other.taps;
  both.main.insert(both.main.end(), other.main.begin(), other.main.end());
  both.addends.insert(both.addends.end(), other.addends.begin(), other.addends.end());
  const bool are_two_sums = !main.empty() && !other.main.empty();
  both.earlier = are_two_sums ? LargestReplayedError(*this) + LargestReplayedError(other)
                              : earlier + other.earlier;
  return both;
}

double LargestReplayedError(const Terms& terms, DType accumulator) {
  const double exact = std::accumulate(terms.main.begin(), terms.main.end(), 0.0) +
                       std::accumulate(terms.addends.begin(), terms.addends.end(), 0.0);
  double largest = terms.earlier;
  if (accumulator == DType::kF32) largest = std::max(largest, std::abs(Fused(terms) - exact));
  for (const size_t stride : {size_t{1}, terms.taps}) {
    std::vector<float> order(terms.addends.begin(), terms.addends.end());
    for (size_t first = 0; first < stride; ++first) {
      for (size_t i = first; i < terms.main.size(); i += stride)
        order.push_back(static_cast<float>(terms.main[i]));
    }
    for (int addends_last = 0; addends_last < 2; ++addends_last) {
      for (const auto sum : {InOrder, InLanes, Pairwise})
        largest = std::max(largest, std::abs(sum(accumulator, order) - exact));
      if (terms.addends.empty()) break;
      std::ranges::rotate(order, order.begin() + std::ssize(terms.addends));
    }
    if (terms.taps == 1) break;
  }
  return largest;
}

double LargestPartialSums(const Terms& terms) {
  constexpr size_t kMostLanes = 16;
  const double start = std::accumulate(terms.addends.begin(), terms.addends.end(), 0.0);
  double largest = 0;
  for (size_t count = 1; count <= kMostLanes; count *= 2) {
    std::array<double, kMostLanes> lanes = {start};
    double squares = 0;
    for (size_t i = 0; i < terms.main.size(); ++i) {
      const double sum = lanes.at(i & (count - 1)) += terms.main[i];
      squares += sum * sum;
    }
    largest = std::max(largest, squares);
  }
  return std::sqrt(largest);
}

}  // namespace difftest::reference
