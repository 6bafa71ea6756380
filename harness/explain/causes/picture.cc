#include <algorithm>
#include <cmath>

#include "harness/explain/causes/explain.h"
#include "harness/judge/compare.h"

namespace difftest::harness {
namespace {

constexpr int64_t kMostCells = 64;
constexpr size_t kMostWorst = 8;

// One axis of the tensor, cut into cells.
struct Ruler {
  int64_t size = 1;
  int64_t stride = 1;

  int64_t cells() const { return std::min(size, kMostCells); }
  int64_t CellOf(int64_t flat) const { return flat / stride % size * cells() / size; }
  int64_t WidthOf(int64_t cell) const {
    const auto start = [&](int64_t k) { return (k * size + cells() - 1) / cells(); };
    return start(cell + 1) - start(cell);
  }
};

// Of each wrong element. If one is not finite, no size compares with it, and all count alike.
std::vector<double> ErrorSizes(const Example& example) {
  std::vector<double> sizes;
  for (const int64_t i : example.wrong)
    sizes.push_back(std::abs(example.observed.At(i) - example.oracle.At(i)));
  if (!std::ranges::all_of(sizes, [](double size) { return size > 0 && size < 1e290; }))
    std::ranges::fill(sizes, 1);
  return sizes;
}

std::vector<std::string> Map(const Example& example, const std::vector<double>& sizes, Ruler down,
                             Ruler across) {
  std::vector<double> means(down.cells() * across.cells());
  for (size_t k = 0; const int64_t i : example.wrong) {
    const int64_t row = down.CellOf(i);
    const int64_t column = across.CellOf(i);
    means[row * across.cells() + column] +=
        sizes[k++] / static_cast<double>(down.WidthOf(row) * across.WidthOf(column));
  }
  const double largest = std::ranges::max(means);
  std::vector<std::string> rows(down.cells());
  for (int64_t cell = 0; cell < std::ssize(means); ++cell) {
    // Rounded up, so that a lone wrong element shows.
    const double level =
        means[cell] > 0 ? std::clamp(std::ceil(9 * (means[cell] / largest)), 1.0, 9.0) : 0;
    rows[cell / across.cells()] += static_cast<char>('0' + static_cast<int>(level));
  }
  return rows;
}

}  // namespace

Picture PictureOf(const Example& example) {
  const Shape& shape = example.observed.shape();
  Picture picture = {shape};
  std::vector<int64_t> worst(std::min(example.wrong.size(), kMostWorst));
  std::ranges::partial_sort_copy(example.wrong, worst, [&](int64_t a, int64_t b) {
    return std::pair(-example.ratios[a], a) < std::pair(-example.ratios[b], b);
  });
  for (const int64_t i : worst) {
    picture.worst.push_back(
        {IndexAt(shape, i), example.observed.At(i), example.oracle.At(i),
         ShownBound(example.observed.dtype(), example.oracle.At(i), example.BoundAt(i)),
         example.ratios[i]});
  }

  picture.histogram.resize(Picture::kMostDecade - Picture::kLeastDecade + 1);
  for (const double ratio : example.ratios) {
    const double decade = std::clamp<double>(std::ceil(std::log10(ratio)), Picture::kLeastDecade,
                                             Picture::kMostDecade);
    ++picture.histogram[static_cast<size_t>(decade - Picture::kLeastDecade)];
  }

  const std::vector<double> sizes = ErrorSizes(example);
  std::vector<Ruler> rulers = {{}, {}};
  int64_t stride = example.observed.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Ruler ruler = {shape[axis], stride /= shape[axis]};
    picture.by_axis.push_back(Map(example, sizes, {}, ruler)[0]);
    if (ruler.size == 1) continue;
    rulers.push_back(ruler);
    picture.map_axes.push_back(axis);
    if (picture.map_axes.size() > 2) picture.map_axes.erase(picture.map_axes.begin());
  }
  picture.map = Map(example, sizes, rulers[rulers.size() - 2], rulers.back());
  return picture;
}

}  // namespace difftest::harness
