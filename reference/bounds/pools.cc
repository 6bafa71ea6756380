// Sums over windows: the average pools and col2im.

#include <algorithm>
#include <cmath>

#include "ir/tensor.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"

namespace difftest::reference {
namespace {

int64_t SidesOfPool(const Call& call) { return call.name().at(call.name().size() - 2) - '0'; }

// The pixels of the window behind a pool's element `index`. `span` gives the start and the end of a
// cell's window along a side.
template <typename Span>
at::Tensor WindowAt(const at::Tensor& x, const std::vector<int64_t>& cells, int64_t index,
                    const Span& span) {
  const int64_t count = std::ssize(cells);
  at::Tensor pixels = x.flatten(0, -count - 1)[index / ElementCount(cells)];
  for (int64_t side = count - 1; side >= 0; index /= cells[side--]) {
    const auto [start, end] = span(side, index % cells[side]);
    pixels = pixels.slice(side, std::max<int64_t>(start, 0), end);
  }
  return pixels;
}

std::vector<int64_t> LastSizes(const at::Tensor& x, int64_t count) {
  return x.sizes().slice(x.dim() - count).vec();
}

Estimate AdaptiveAveragePool(const Call& call) {
  const at::Tensor x = call.At(0).Unwidened();
  const std::vector<int64_t> cells = LastSizes(call.result(), SidesOfPool(call));
  const std::vector<int64_t> sizes = LastSizes(x, SidesOfPool(call));
  double count = 1;
  // Where the cells do not divide the side, a window reaches into the next.
  for (size_t i = 0; i < cells.size(); ++i)
    count *= std::floor(static_cast<double>(sizes[i]) / static_cast<double>(cells[i])) +
             (sizes[i] % cells[i] == 0 ? 0 : 2);
  const auto terms = [=](int64_t i) {
    const at::Tensor pixels = WindowAt(x, cells, i, [&](int64_t side, int64_t cell) {
      return std::pair(cell * sizes[side] / cells[side],
                       ((cell + 1) * sizes[side] + cells[side] - 1) / cells[side]);
    });
    return Terms{ToVector(pixels)}.Scaled(1 / static_cast<double>(pixels.numel()));
  };
  return BoundLinear(
      call, {.magnitude = {},
             .count = count,
             .shared = std::max<double>(kDivisionRoundings, static_cast<double>(cells.size())),
             .terms = terms});
}

Estimate AveragePool(const Call& call) {
  const at::Tensor x = call.At(0).Unwidened();
  const int64_t sides = SidesOfPool(call);
  const auto per_side = [&](std::string_view argument) {
    std::vector<int64_t> list = call[argument].toIntVector();
    list.resize(sides, list.at(0));
    return list;
  };
  const std::vector<int64_t> kernel = per_side("kernel_size");
  const std::vector<int64_t> stride =
      call["stride"].toListRef().empty() ? kernel : per_side("stride");
  // Times its number of pixels, this is what each window's sum is multiplied by.
  const at::Tensor coverage =
      call.Run({{0, x.new_ones(LastSizes(x, sides), at::kDouble).unsqueeze(0)}});
  const auto terms = [=, padding = per_side("padding")](int64_t i) {
    const at::Tensor pixels =
        WindowAt(x, LastSizes(coverage, sides), i, [&](int64_t side, int64_t cell) {
          const int64_t start = cell * stride[side] - padding[side];
          return std::pair(start, start + kernel[side]);
        });
    return Terms{ToVector(pixels)}.Scaled(ElementAt(coverage, i % coverage.numel()) /
                                          static_cast<double>(pixels.numel()));
  };
  return BoundLinear(call,
                     {.magnitude = {},
                      .count = static_cast<double>(ElementCount(kernel)),
                      .shared = std::max<double>(kDivisionRoundings, static_cast<double>(sides)),
                      .terms = terms});
}

Estimate OverlappingPatches(const Call& call) {
  const std::vector<int64_t> kernel = call["kernel_size"].toIntVector();
  return BoundLinear(
      call, {.magnitude = {}, .count = static_cast<double>(kernel.front() * kernel.back())});
}

}  // namespace

RuleTable PoolRules() {
  return {
      {"_adaptive_avg_pool2d", AdaptiveAveragePool},
      {"_adaptive_avg_pool3d", AdaptiveAveragePool},
      {"adaptive_avg_pool1d", AdaptiveAveragePool},
      {"adaptive_avg_pool2d", AdaptiveAveragePool},
      {"adaptive_avg_pool3d", AdaptiveAveragePool},
      {"avg_pool1d", AveragePool},
      {"avg_pool2d", AveragePool},
      {"avg_pool3d", AveragePool},
      {"col2im", OverlappingPatches},
  };
}

}  // namespace difftest::reference
