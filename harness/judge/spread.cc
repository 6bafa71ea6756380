#include "harness/judge/spread.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <span>

#include "harness/judge/parts.h"

namespace difftest::harness {
namespace {

using Kind = Spread::Kind;

// An element's neighbours are those of its row. Short rows are taken together.
int64_t RowLength(const Shape& shape) {
  constexpr int64_t kLeast = 64;
  int64_t length = 1;
  for (size_t axis = shape.size(); axis-- > 0 && length < kLeast;) length *= shape[axis];
  return length;
}

// Of the finite sizes among a sample of them, or nothing if there are fewer than `least`.
std::optional<double> Quantile(std::span<const double> values, double share, bool counts_zeros,
                               size_t least) {
  constexpr size_t kSamples = 256;
  std::vector<double> sizes;
  for (size_t i = 0; i < values.size(); i += (values.size() / kSamples) | 1) {
    if (std::isfinite(values[i]) && (counts_zeros || values[i] != 0))
      sizes.push_back(std::abs(values[i]));
  }
  if (sizes.size() < least) return std::nullopt;
  const auto place =
      sizes.begin() + static_cast<int64_t>(share * static_cast<double>(sizes.size()));
  std::ranges::nth_element(sizes, place);
  return *place;
}

// For each element, that quantile of its row; or of all, if its row has too little to go by.
std::vector<double> ByRow(const std::vector<double>& values, int64_t length, double share,
                          bool counts_zeros) {
  constexpr size_t kFewest = 8;
  const double overall = Quantile(values, share, counts_zeros, 1).value_or(0);
  std::vector<double> result(values.size());
  for (int64_t begin = 0; begin < std::ssize(values); begin += length) {
    std::fill_n(result.begin() + begin, length,
                Quantile(std::span(values).subspan(begin, length), share, counts_zeros, kFewest)
                    .value_or(overall));
  }
  return result;
}

void Read(const Tensor& x, int64_t begin, int64_t end, double* values) {
  VisitDType(x.dtype(), [&]<typename T> {
    std::transform(x.data<const T>() + begin, x.data<const T>() + end, values,
                   [](T y) { return ToDouble(y); });
  });
}

// `unlike` of the runs have another class than the oracle.
Kind KindOf(double stored, double native, double bound, size_t unlike, size_t runs) {
  const bool is_in_doubt = unlike > 0 || !IsSameClass(stored, native);
  if (!std::isfinite(stored))
    return is_in_doubt || std::isinf(bound) ? Kind::kFree : Kind::kSpecial;
  // Every other run has a NaN for a value that is undefined, and at most one in four overflows.
  if (2 * unlike >= runs) return Kind::kFree;
  return is_in_doubt ? Kind::kNumberOrSpecial : Kind::kNumber;
}

}  // namespace

bool IsSameClass(double a, double b) {
  return std::isfinite(a) ? std::isfinite(b) : a == b || (std::isnan(a) && std::isnan(b));
}

std::vector<double> ValuesOf(const Tensor& x) {
  std::vector<double> values(x.size());
  Read(x, 0, x.size(), values.data());
  return values;
}

Spread::Spread(const reference::Expectation& expected, const reference::Reruns& reruns)
    : runs(reruns.results.size()),
      oracle(ValuesOf(expected.oracle)),
      kinds(oracle.size()),
      deviation(oracle.size()),
      varies(oracle.size()),
      z(runs, std::vector<float>(oracle.size())) {
  const DType dtype = expected.native.dtype();
  const double highest = RangeOf(dtype).highest;
  const auto stored = [&](double y) { return std::abs(y) > highest ? RoundTo(dtype, y) : y; };
  const auto* bounds = expected.is_bounded ? expected.bound.data<const double>() : nullptr;
  const std::vector<double> native = ValuesOf(expected.native);
  // For now `z` is over the largest error, so that no square overflows.
  std::vector<double> largest(oracle.size());
  ForEachPart(std::ssize(oracle), [&](int64_t begin, int64_t end) {
    std::vector<std::vector<double>> errors(runs, std::vector<double>(end - begin));
    std::vector<size_t> unlike(end - begin);
    for (size_t run = 0; run < runs; ++run) {
      Read(reruns.results[run], begin, end, errors[run].data());
      for (int64_t i = begin; i < end; ++i) {
        double& error = errors[run][i - begin];
        const bool is_alike = IsSameClass(stored(error), stored(oracle[i]));
        unlike[i - begin] += is_alike ? 0 : 1;
        error = is_alike && std::isfinite(error - oracle[i]) ? error - oracle[i] : 0;
        largest[i] = std::max(largest[i], std::abs(error));
      }
    }
    for (int64_t i = begin; i < end; ++i) {
      const double bound = bounds != nullptr ? bounds[i] : 0;
      // The NaNs that mark what is undefined do not show in an element that is one.
      kinds[i] = reruns.are_unsettled && (!std::isfinite(bound) || std::isnan(oracle[i]))
                     ? Kind::kFree
                     : KindOf(stored(oracle[i]), native[i], bound, unlike[i - begin], runs);
      varies[i] = static_cast<uint8_t>(largest[i] > 0 && kinds[i] < Kind::kSpecial);
      if (varies[i] == 0) continue;
      double squares = 0;
      for (size_t run = 0; run < runs; ++run) {
        z[run][i] = static_cast<float>(errors[run][i - begin] / largest[i]);
        squares += z[run][i] * z[run][i];
      }
      // A step that few runs tip over has to count for all of its height.
      constexpr double kOfLargest = 0.4;
      deviation[i] =
          largest[i] * std::max(std::sqrt(squares / static_cast<double>(runs)), kOfLargest);
    }
  });
  SetFloors(expected.native.shape(), dtype, largest);
}

void Spread::SetFloors(const Shape& shape, DType dtype, const std::vector<double>& largest) {
  // A few runs tell one element's deviation poorly. The lower quartile is not led astray by a mask.
  const int64_t length = RowLength(shape);
  least = ByRow(deviation, length, 0.25, HoldsCodes(dtype));
  size = ByRow(oracle, length, 0.5, false);
  const double unit = StoreRoundoff(dtype);
  const double least_normal = IsFloat(dtype) ? FormatOf(dtype).least_normal() : 0;
  ForEachPart(std::ssize(oracle), [&](int64_t begin, int64_t end) {
    constexpr double kOfStoring = 0.4;    // The deviation of a rounding, over its bound.
    constexpr double kRmsOfMedian = 1.5;  // For normal data.
    for (int64_t i = begin; i < end; ++i) {
      const double own = std::isfinite(oracle[i]) ? std::abs(oracle[i]) : 0;
      size[i] = std::max(own, kRmsOfMedian * size[i]);
      least[i] = std::max(least[i], kOfStoring * unit * std::max(own, least_normal));
      deviation[i] = std::max(deviation[i], least[i]);
      const auto share = static_cast<float>(varies[i] != 0 ? largest[i] / deviation[i] : 0);
      for (size_t run = 0; run < runs; ++run) z[run][i] *= share;
    }
  });
}

}  // namespace difftest::harness
