// Each square of 2×2 outputs is Aᵀ [Σ (G g Gᵀ) ⊙ (Bᵀ d B)] A, where d is the 4×4 pixels under it, g
// the filter, and the sum goes over the input channels. Each of its 16 positions is thus a matrix
// product with a row for each square, and runs on the usual tile.

#include "subject/kernels/winograd.h"

#include <algorithm>

#include "subject/kernels/convert.h"
#include "subject/kernels/epilogue.h"
#include "subject/kernels/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "subject/kernels/winograd.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "subject/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace difftest::subject::HWY_NAMESPACE {
namespace {

constexpr int64_t kPositions = 16;
// The transformed inputs and sums of so many squares stay in L2.
constexpr int64_t kMaxSquares = 54;

using Four = std::array<Vector, 4>;

// G, Bᵀ and Aᵀ, along one axis.
HWY_INLINE Four TransformTaps(Vector a, Vector b, Vector c) {
  const Vector half = hn::Set(Floats(), 0.5F);
  const Vector ends = hn::Add(a, c);
  return {a, hn::Mul(hn::Add(ends, b), half), hn::Mul(hn::Sub(ends, b), half), c};
}

HWY_INLINE Four TransformPixels(Vector a, Vector b, Vector c, Vector d) {
  return {hn::Sub(a, c), hn::Add(b, c), hn::Sub(c, b), hn::Sub(b, d)};
}

HWY_INLINE std::array<Vector, 2> TransformSums(Vector a, Vector b, Vector c, Vector d) {
  return {hn::Add(hn::Add(a, b), c), hn::Sub(hn::Sub(b, c), d)};
}

// `pixels` point at each one's channels. The positions are written `pitch` apart.
template <typename T>
void TransformSquare(const std::array<const std::byte*, kPositions>& pixels, int64_t channels,
                     float* out, int64_t pitch) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t c = std::min(next, channels - kLanes);  // The last overlaps the one before.
    const auto pixel = [&](int i)
                           HWY_ATTR { return LoadWide(reinterpret_cast<const T*>(pixels[i]) + c); };
    std::array<Four, 4> lines;
#pragma GCC unroll 4
    for (int y = 0; y < 4; ++y)
      lines[y] =
          TransformPixels(pixel(4 * y), pixel(4 * y + 1), pixel(4 * y + 2), pixel(4 * y + 3));
#pragma GCC unroll 4
    for (int x = 0; x < 4; ++x) {
      const Four column = TransformPixels(lines[0][x], lines[1][x], lines[2][x], lines[3][x]);
#pragma GCC unroll 4
      for (int y = 0; y < 4; ++y) StoreNarrow(column[y], out + (4 * y + x) * pitch + c);
    }
  }
}

class Winograd {
 public:
  Winograd(const Convolution& op, const Node& node, SimdTarget target)
      : epilogue_(op.epilogue, node, target),
        image_(node.inputs[0].layout),
        filter_(node.inputs[1].layout),
        shape_(node.shape),
        padding_(op.padding),
        channels_(image_.shape[3]),
        down_(DivideUp(shape_[1], 2)),
        across_(DivideUp(shape_[2], 2)),
        tiles_(TilesFor(DType::kF32, target)),
        tiling_({1, shape_[0] * down_ * across_, kPositions * channels_, shape_[3]}, tiles_.shapes,
                kMaxSquares),
        row_offsets_(Offsets({{tiling_.block_rows()}, {DivideUp(channels_, kLanes) * kLanes}})),
        // One more line keeps the positions from falling on the same sets of the cache.
        inputs_pitch_(tiling_.block_rows() * DivideUp(channels_, kLanes) * kLanes + 16),
        sums_pitch_(tiling_.block_rows() * kMaxTileColumns + 16),
        pixel_width_(static_cast<int64_t>(SizeOf(node.inputs[0].dtype))),
        zeros_(channels_ * pixel_width_),
        transform_(
            VisitFloatLane(node.inputs[0].dtype, []<typename T> { return &TransformSquare<T>; })),
        transpose_(FindTransposition(target)) {}

  std::vector<std::string_view> paths() const {
    std::vector<std::string_view> names = epilogue_.paths();
    names.emplace(names.begin(), "winograd tile");
    return names;
  }

  size_t packed_bytes() const {
    return tiling_.total_lanes() * kPositions * channels_ * sizeof(float);
  }
  size_t workspace_bytes() const {
    return kPositions * (inputs_pitch_ + sums_pitch_) * sizeof(float);
  }

  // A panel holds one matrix for each position.
  void Pack(const std::byte* weights, std::byte* packed, ThreadPool& pool) const {
    tiling_.ForEachPanel(pool, [&](const Tiling::Panel& panel) {
      for (int64_t channel = 0; channel < channels_; ++channel) {
        PackRow(reinterpret_cast<const float*>(weights) + filter_.offset +
                    panel.first_column * filter_.strides[0] + channel * filter_.strides[1],
                panel,
                reinterpret_cast<float*>(packed) + panel.lanes_before * kPositions * channels_ +
                    channel * panel.width);
      }
    });
  }

  void Run(const Buffers& buffers, const std::byte* packed) const {
    tiling_.ForEachBlock(*buffers.pool, [&](const Tiling::Block& block) {
      auto* inputs = buffers.Workspace<float>();
      float* sums = inputs + kPositions * inputs_pitch_;
      if (block.has_new_rows) TransformInputs(buffers, block, inputs);
      Multiply(block, inputs,
               reinterpret_cast<const float*>(packed) +
                   block.panel.lanes_before * kPositions * channels_,
               sums);
      Finish(buffers, block, sums);
    });
  }

 private:
  // A square's first pixel in the output.
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  Corner CornerOf(int64_t square) const {
    return {square / across_ / down_, square / across_ % down_ * 2, square % across_ * 2};
  }

  // The filters of one input channel.
  void PackRow(const float* filters, const Tiling::Panel& panel, float* packed) const {
    alignas(64) std::array<float, 9 * kMaxTileColumns> taps = {};
    if (filter_.strides[2] == 3 && filter_.strides[3] == 1) {
      transpose_(filters, filter_.strides[0], taps.data(), kMaxTileColumns, panel.columns, 9);
    } else {
      for (int64_t t = 0; t < 9; ++t) {
        const float* tap = filters + t / 3 * filter_.strides[2] + t % 3 * filter_.strides[3];
        for (int64_t n = 0; n < panel.columns; ++n)
          taps[t * kMaxTileColumns + n] = tap[n * filter_.strides[0]];
      }
    }
    for (int64_t n = 0; n < panel.width; n += kLanes) {
      const auto tap = [&](int t) HWY_ATTR { return LoadWide(&taps[t * kMaxTileColumns + n]); };
      std::array<Four, 3> lines;
      for (int y = 0; y < 3; ++y)
        lines[y] = TransformTaps(tap(3 * y), tap(3 * y + 1), tap(3 * y + 2));
      for (int x = 0; x < 4; ++x) {
        const Four column = TransformTaps(lines[0][x], lines[1][x], lines[2][x]);
        for (int y = 0; y < 4; ++y)
          StoreNarrow(column[y], packed + (4 * y + x) * channels_ * panel.width + n);
      }
    }
  }

  void TransformInputs(const Buffers& buffers, const Tiling::Block& block, float* inputs) const {
    const int64_t line_bytes = image_.strides[1] * pixel_width_;
    const int64_t pixel_bytes = image_.strides[2] * pixel_width_;
    Corner corner = CornerOf(block.first_row);
    for (int64_t row = 0; row < block.rows; ++row, corner.x += 2) {
      if (corner.x >= shape_[2]) corner = CornerOf(block.first_row + row);
      const int64_t top = corner.y - padding_[0].before;
      const int64_t left = corner.x - padding_[1].before;
      const int64_t start = (image_.offset + corner.image * image_.strides[0]) * pixel_width_ +
                            top * line_bytes + left * pixel_bytes;
      const bool is_inside =
          top >= 0 && top + 4 <= image_.shape[1] && left >= 0 && left + 4 <= image_.shape[2];
      std::array<const std::byte*, kPositions> pixels;
#pragma GCC unroll 16
      for (int64_t i = 0; i < kPositions; ++i) {
        const int64_t y = top + i / 4;
        const int64_t x = left + i % 4;
        pixels[i] = HWY_LIKELY(is_inside) ||
                            (y >= 0 && y < image_.shape[1] && x >= 0 && x < image_.shape[2])
                        ? buffers.inputs[0] + (start + i / 4 * line_bytes + i % 4 * pixel_bytes)
                        : zeros_.data();
      }
      transform_(pixels, channels_, inputs + row_offsets_[row], inputs_pitch_);
    }
  }

  void Multiply(const Tiling::Block& block, const float* inputs, const float* packed,
                float* sums) const {
    const Tiling::Panel& panel = block.panel;
    const std::array<Span, 1> spans = {{{0, channels_}}};
    for (int64_t position = 0; position < kPositions; ++position) {
      const std::span weights(packed + position * channels_ * panel.width, channels_ * panel.width);
      tiling_.ForEachTile(
          block, std::as_bytes(weights), panel.width * int64_t{sizeof(float)},
          [&](int64_t row, int64_t rows, Lookahead ahead) {
            tiles_.Multiply(
                {inputs + position * inputs_pitch_, &row_offsets_[row], spans, weights.data(),
                 sums + position * sums_pitch_ + row * panel.width, panel.width, false, ahead},
                rows, panel.vectors);
          });
    }
  }

  // A few neighbouring squares at a time, which make two runs of pixels.
  void Finish(const Buffers& buffers, const Tiling::Block& block, const float* sums) const {
    constexpr int64_t kSquaresAtOnce = 8;
    const Tiling::Panel& panel = block.panel;
    alignas(64) std::array<std::array<float, 2 * kSquaresAtOnce * kMaxTileColumns>, 2> runs;
    for (int64_t row = 0, count = 0; row < block.rows; row += count) {
      const Corner corner = CornerOf(block.first_row + row);
      count = std::min({kSquaresAtOnce, block.rows - row, across_ - corner.x / 2});
      for (int64_t square = 0; square < count; ++square) {
        const int64_t at = 2 * square * panel.width;
        TransformBack(sums + (row + square) * panel.width, panel.width,
                      {&runs[0][at], &runs[1][at]});
      }
      for (int64_t y = corner.y; y < std::min(corner.y + 2, shape_[1]); ++y) {
        epilogue_.Finish(buffers,
                         {(corner.image * shape_[1] + y) * shape_[2] + corner.x, panel.first_column,
                          std::min(2 * count, shape_[2] - corner.x), panel.columns},
                         {runs[y - corner.y].data(), panel.width});
      }
    }
  }

  HWY_INLINE void TransformBack(const float* sums, int64_t width, std::array<float*, 2> out) const {
    const int64_t pitch = sums_pitch_;
    for (int64_t n = 0; n < width; n += kLanes) {
      const auto sum = [&](int i) HWY_ATTR { return LoadWide(sums + i * pitch + n); };
      std::array<std::array<Vector, 2>, 4> lines;
#pragma GCC unroll 4
      for (int y = 0; y < 4; ++y)
        lines[y] = TransformSums(sum(4 * y), sum(4 * y + 1), sum(4 * y + 2), sum(4 * y + 3));
#pragma GCC unroll 2
      for (int x = 0; x < 2; ++x) {
        const auto column = TransformSums(lines[0][x], lines[1][x], lines[2][x], lines[3][x]);
        StoreNarrow(column[0], out[0] + x * width + n);
        StoreNarrow(column[1], out[1] + x * width + n);
      }
    }
  }

  EpiloguePlan epilogue_;
  Layout image_;
  Layout filter_;
  Shape shape_;
  std::array<Padding, 2> padding_;
  int64_t channels_;
  int64_t down_;  // Squares in one image, as is the next.
  int64_t across_;
  TileKernels<Tile> tiles_;
  Tiling tiling_;
  std::vector<int64_t> row_offsets_;
  int64_t inputs_pitch_;  // From one position to the next, as is the next.
  int64_t sums_pitch_;
  int64_t pixel_width_;
  std::vector<std::byte> zeros_;  // A pixel of padding.
  decltype(&TransformSquare<float>) transform_;
  Transpose transpose_;
};

Kernel WinogradKernel(const Convolution& op, const Node& node, const PlanContext& context) {
  static_assert(kWinogradChannels >= kLanes);
  return WithPackedWeights(context, Winograd(op, node, context.target));
}

}  // namespace
}  // namespace difftest::subject::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace difftest::subject {

HWY_EXPORT(WinogradKernel);

Kernel PlanWinograd(const Convolution& op, const Node& node, const PlanContext& context) {
  return DIFFTEST_FOR_TARGET(WinogradKernel, context.target)(op, node, context);
}

}  // namespace difftest::subject
#endif
