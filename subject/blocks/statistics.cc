#include "subject/blocks/statistics.h"

#include <algorithm>
#include <cmath>

namespace difftest::subject {

Moments MomentsOf(const Formula& x, const std::vector<int64_t>& axes, double correction) {
  const Formula mean = x.Reduced(Reduction::kMean, axes);
  const Formula centered = x - mean;
  const int64_t count = ElementCount(x.shape()) / std::max<int64_t>(ElementCount(mean.shape()), 1);
  return {mean, centered,
          (centered * centered).Reduced(Reduction::kSum, axes) /
              std::max(static_cast<double>(count) - correction, 0.0)};
}

Formula Norm(const Formula& x, double p, const std::vector<int64_t>& axes, bool keep) {
  if (std::isinf(p)) return x("abs").Reduced(p > 0 ? Reduction::kMax : Reduction::kMin, axes, keep);
  const auto total = [&](const Formula& terms) {
    return terms.Reduced(Reduction::kSum, axes, keep);
  };
  if (p == 0) return total(x("ne", 0));
  if (p == 1) return total(x("abs"));
  return p == 2 ? total(x * x)("sqrt") : total(x("abs")("pow", p))("pow", 1 / p);
}

Formula LogSumExp(const Formula& x, const std::vector<int64_t>& axes) {
  if (ElementCount(x.shape()) == 0) return x.Reduced(Reduction::kSum, axes)("log");
  const Formula most = x.Reduced(Reduction::kMax, axes);
  const Formula shift = most.Unless(most("isinf"), 0);
  return (x - shift)("exp").Reduced(Reduction::kSum, axes)("log") + shift;
}

View SoftmaxOfMasked(Graph& graph, const View& x, size_t axis) {
  const Formula y(graph, SoftmaxAlong(graph, x, axis));
  if (x.layout.size() == 0) return y.view();
  const Formula most = y.With(x).Reduced(Reduction::kMax, {static_cast<int64_t>(axis)});
  return y.Unless(most("eq", -HUGE_VAL), 0).view();
}

}  // namespace difftest::subject
