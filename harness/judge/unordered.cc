#include <cmath>
#include <map>

#include "harness/judge/compare.h"

namespace difftest::harness {

std::vector<int64_t> OrderOf(const Tensor& standard, const Tensor& x, size_t axis) {
  const Shape& shape = x.shape();
  const int64_t length = shape[axis];
  const int64_t step = ElementCount({shape.begin() + static_cast<int64_t>(axis) + 1, shape.end()});
  const auto key = [](double y) { return std::pair(std::isnan(y), std::isnan(y) ? 0 : y); };
  using Ranked = std::multimap<std::pair<bool, double>, int64_t>;
  std::vector<int64_t> order(x.size());
  for (int64_t line = 0; line < x.size() / length; ++line) {
    const int64_t first = line / step * step * length + line % step;
    Ranked left;
    for (int64_t i = first; i < first + length * step; i += step) left.emplace(key(x.At(i)), i);
    Ranked unmatched;
    for (int64_t i = first; i < first + length * step; i += step) {
      const auto same = IsFloat(x.dtype()) ? left.end() : left.find(key(standard.At(i)));
      if (same != left.end()) {
        order[i] = left.extract(same).mapped();
      } else {
        unmatched.emplace(key(standard.At(i)), i);
      }
    }
    for (const auto& [value, i] : unmatched) order[i] = left.extract(left.begin()).mapped();
  }
  return order;
}

Tensor Arranged(const Tensor& x, const std::vector<int64_t>& order) {
  Tensor arranged(x.dtype(), x.shape());
  VisitDType(x.dtype(), [&]<typename T> {
    for (size_t i = 0; i < order.size(); ++i) arranged.data<T>()[i] = x.data<const T>()[order[i]];
  });
  return arranged;
}

}  // namespace difftest::harness
