#include "harness/judge/unordered.h"

#include <cmath>
#include <map>
#include <vector>

namespace difftest::harness {

Tensor InOrderOf(const Tensor& standard, const Tensor& x, size_t axis) {
  const Shape& shape = x.shape();
  const int64_t length = shape[axis];
  const int64_t step = ElementCount({shape.begin() + static_cast<int64_t>(axis) + 1, shape.end()});
  const auto key = [](double y) { return std::pair(std::isnan(y), std::isnan(y) ? 0 : y); };
  Tensor arranged(x.dtype(), shape);
  const auto move = [&](int64_t from, int64_t to) {
    VisitDType(x.dtype(), [&]<typename T> { arranged.data<T>()[to] = x.data<const T>()[from]; });
  };
  for (int64_t line = 0; line < x.size() / length; ++line) {
    const int64_t first = line / step * step * length + line % step;
    std::multimap<std::pair<bool, double>, int64_t> left;
    for (int64_t i = first; i < first + length * step; i += step) left.emplace(key(x.At(i)), i);
    std::vector<int64_t> unmatched;
    for (int64_t i = first; i < first + length * step; i += step) {
      if (const auto same = left.extract(key(standard.At(i)))) {
        move(same.mapped(), i);
      } else {
        unmatched.push_back(i);
      }
    }
    for (const int64_t i : unmatched) move(left.extract(left.begin()).mapped(), i);
  }
  return arranged;
}

}  // namespace difftest::harness
