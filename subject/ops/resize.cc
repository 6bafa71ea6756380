// PyTorch's resizes, one axis after another. Positions and weights are worked out in fp64.

#include <algorithm>
#include <cmath>
#include <map>

#include "subject/blocks/movement.h"
#include "subject/blocks/resampling.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

struct ResizedAxis {
  size_t axis;
  int64_t from;
  int64_t to;
  double factor;  // As it was given, or else 0.
  bool aligns_corners;
  bool trusts_sizes = false;  // A nearest resize ignores the factor if the size stays or doubles.

  // A distance between elements of the result, in those of the input. It divides last, so that a
  // whole position is exact.
  double Scaled(double distance) const {
    if (aligns_corners)
      return to > 1 ? distance * static_cast<double>(from - 1) / static_cast<double>(to - 1) : 0;
    return factor > 0 ? distance / factor
                      : distance * static_cast<double>(from) / static_cast<double>(to);
  }
  double Position(int64_t i) const {
    const double half = aligns_corners ? 0 : 0.5;
    return Scaled(static_cast<double>(i) + half) - half;
  }
};

using Method = std::function<View(Graph&, const View&, const ResizedAxis&)>;

Method Nearest(double shift) {
  return [shift](Graph& graph, const View& x, ResizedAxis side) {
    if (shift == 0 && side.trusts_sizes && (side.to == side.from || side.to == 2 * side.from))
      side.factor = 0;
    std::vector<int64_t> sources(side.to);
    for (int64_t i = 0; i < side.to; ++i) {
      // 33 / 1.1 is meant to be 30.
      const double position = side.Scaled(static_cast<double>(i) + shift) * (1 + 0x1p-48);
      sources[i] = std::min(static_cast<int64_t>(position), side.from - 1);
    }
    return Take(graph, x, side.axis, sources);
  };
}

View Interpolated(Graph& graph, const View& x, const ResizedAxis& side) {
  if (side.from == side.to) return x;
  std::vector<double> positions(side.to);
  for (int64_t i = 0; i < side.to; ++i) positions[i] = side.Position(i);
  return Interpolate(graph, x, side.axis, positions, ComputeType(x.dtype));
}

View Cubic(Graph& graph, const View& x, const ResizedAxis& side) {
  std::vector<int64_t> starts;
  std::vector<std::vector<double>> weights(side.to);
  for (int64_t i = 0; i < side.to; ++i) {
    const double first = std::floor(side.Position(i)) - 1;
    starts.push_back(static_cast<int64_t>(first));
    for (const double tap : {0, 1, 2, 3})
      weights[i].push_back(CubicWeight(first + tap - side.Position(i), -0.75));
  }
  return Resample(graph, x, side.axis, starts, weights);
}

// When it shrinks, the kernel is stretched by the scale. It is cut at the edges, and made to sum
// to 1.
Method Antialiased(bool is_cubic) {
  return [is_cubic](Graph& graph, const View& x, const ResizedAxis& side) {
    if (side.from == side.to) return x;
    const double stretch = std::max(side.Scaled(1), 1.0);
    const double reach = stretch * (is_cubic ? 2 : 1);
    std::vector<int64_t> starts;
    std::vector<std::vector<double>> weights(side.to);
    for (int64_t i = 0; i < side.to; ++i) {
      const double center = side.Scaled(static_cast<double>(i) + 0.5);
      const auto edge = [&](double at) {
        return static_cast<int64_t>(std::clamp(at + 0.5, 0.0, static_cast<double>(side.from)));
      };
      starts.push_back(edge(center - reach));
      double total = 0;
      for (int64_t j = starts.back(); j < edge(center + reach); ++j) {
        const double distance = std::abs(static_cast<double>(j) + 0.5 - center) / stretch;
        total += weights[i].emplace_back(is_cubic ? CubicWeight(distance, -0.5)
                                                  : std::max(1 - distance, 0.0));
      }
      for (double& weight : weights[i]) weight /= total == 0 ? 1 : total;
    }
    return Resample(graph, x, side.axis, starts, weights);
  };
}

// Whether PyTorch takes its kernel for images that are channels last, which also serves small ones.
bool TakesChannelsLastKernel(const Layout& x, const std::vector<ResizedAxis>& sides) {
  constexpr int64_t kSmallSides = 128;
  if (sides.size() == 1) return false;
  return (x.shape[1] > 3 && x.Permute(ChannelsLastOrder(x.rank())).IsDense()) ||
         (sides.size() == 2 && sides[0].to + sides[1].to <= kSmallSides);
}

// (self, sizes, [align_corners,] factors). The factors are a list in place of the sizes, or else
// one operand for each side.
Lowering ResizeImages(size_t count, const Method& method, bool interpolates) {
  return [=](const Call& call) {
    View y = call.Read(0);
    Require(y.rank() == count + 2, "the input has the wrong rank");
    if (interpolates && !IsFloat(y.dtype))
      throw UnsupportedError("the engine interpolates no integers");
    const size_t factors = interpolates ? 3 : 2;
    const TracedList* list = std::get_if<TracedList>(&call[factors]);
    Require(list == nullptr || (*list)->size() == count, "it needs a factor for each side");
    std::vector<ResizedAxis> sides;
    for (size_t i = count; i-- > 0;) {
      const int64_t from = y.shape()[2 + i];
      const double factor = list != nullptr ? (*list)->at(i).ToDouble() : call.Real(factors + i, 0);
      const double to = call.Has(1) ? static_cast<double>(call.Sizes(1, count, 0)[i])
                                    : static_cast<double>(from) * factor;
      Require(from > 0 && to >= 1 && to <= kMaxSize,
              "a side is empty, or a factor is out of range");
      sides.push_back(
          {2 + i, from, static_cast<int64_t>(to), factor, interpolates && call.Flag(2)});
    }
    for (ResizedAxis& side : sides) {
      side.trusts_sizes = TakesChannelsLastKernel(call.Self().alias(), sides);
      y = method(call.graph(), y, side);
    }
    return call.LikeImages(call.graph().Cast(y, call.Self().dtype()));
  };
}

// (self, sizes, factors, mode, align_corners, recompute_scale_factor, antialias), which is how
// torch-mlir writes the others.
Traced ByMode(const Call& call) {
  static const std::map<std::string, Method> kMethods = {
      {"nearest", Nearest(0)},    {"nearest-exact", Nearest(0.5)}, {"linear", Interpolated},
      {"bilinear", Interpolated}, {"trilinear", Interpolated},     {"bicubic", Cubic}};
  const std::string mode = call.Text(3, "nearest");
  if (!kMethods.contains(mode) || call.Flag(5) || call.Flag(6))
    throw UnsupportedError("the engine lacks this way to interpolate");
  Require(call.Self().rank() > 2, "the input has no side");
  const bool interpolates = !mode.starts_with("nearest");
  std::vector<Traced> operands = {call[0], call[1], call[2]};
  if (interpolates) operands.insert(operands.begin() + 2, call[4]);
  return ResizeImages(call.Self().rank() - 2, kMethods.at(mode),
                      interpolates)({call.graph(), call.op(), operands, call.context()});
}

}  // namespace

OpTable ResizeOps() {
  OpTable ops = {
      {"_upsample_bicubic2d_aa", ResizeImages(2, Antialiased(true), true)},
      {"_upsample_bilinear2d_aa", ResizeImages(2, Antialiased(false), true)},
      {"upsample_bicubic2d", ResizeImages(2, Cubic, true)},
      {"upsample_bilinear2d", ResizeImages(2, Interpolated, true)},
      {"upsample_linear1d", ResizeImages(1, Interpolated, true)},
      {"upsample_trilinear3d", ResizeImages(3, Interpolated, true)},
  };
  for (size_t count = 1; count <= 3; ++count) {
    ops.emplace_back(Format("upsample_nearest{}d", count), ResizeImages(count, Nearest(0), false));
    ops.emplace_back(Format("_upsample_nearest_exact{}d", count),
                     ResizeImages(count, Nearest(0.5), false));
  }
  for (const auto& [name, lowering] : OpTable(ops)) ops.emplace_back(name + ".vec", lowering);
  ops.emplace_back("__interpolate.size_list_scale_list", ByMode);
  return ops;
}

}  // namespace difftest::subject
