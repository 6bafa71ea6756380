// Attention, for a block of queries at a time. Their scores stay in cache from the first product to
// the second, so memory grows with the keys and not with their square.

#include <algorithm>
#include <utility>

#include "subject/kernels/attention_weights.h"
#include "subject/kernels/row_products.h"
#include "subject/kernels/tile.h"

namespace difftest::subject {
namespace {

class AttentionKernel {
 public:
  AttentionKernel(const Attention& op, const Node& node, SimdTarget target)
      : queries_(node, 0),
        keys_(node, 1),
        values_(node, 2),
        weights_(op, node, target),
        length_(op.length),
        target_(target),
        tiles_(TilesFor(DType::kF32, target)),
        panel_width_(tiles_.shapes.lanes * tiles_.shapes.max_vectors),
        reads_in_place_(queries_.rows <= kFewRows),
        block_rows_(reads_in_place_ ? 1 : AttentionWeights::kMostQueries),
        pitch_(Padded(keys_.rows) + kMaxTileColumns / 4),  // Or all rows would share a cache set.
        widen_queries_(FindRowsConversion(queries_.dtype, DType::kF32, target)),
        narrow_(FindRowsConversion(DType::kF32, node.dtype, target)),
        dots_(RowProductsFor(keys_.dtype, target).dots),
        weighted_sum_(RowProductsFor(values_.dtype, target).weighted_sum),
        query_offsets_(Offsets({{block_rows_}, {queries_.columns}})),
        weight_offsets_(Offsets({{block_rows_}, {pitch_}})),
        out_width_(static_cast<int64_t>(SizeOf(node.dtype))) {
    const int64_t packed_keys = reads_in_place_ ? 0 : Padded(keys_.rows);
    const auto reserve = [&](int64_t floats) {
      return std::exchange(at_.end, at_.end + Padded(floats));
    };
    at_.queries = reserve(std::max(block_rows_, panel_width_) * queries_.columns);
    at_.keys = reserve(packed_keys * keys_.columns);
    at_.values = reserve(packed_keys * Padded(values_.columns));
    at_.scores = reserve(block_rows_ * pitch_);
    at_.sums = reserve(block_rows_ * Padded(values_.columns));
    at_.spare = reserve(AttentionWeights::SpareFloats(keys_.rows));
  }

  Kernel AsKernel() && {
    const size_t bytes = at_.end * sizeof(float);
    const std::string_view path = reads_in_place_ ? "attention by rows" : "attention tile";
    return {.run = std::move(*this), .workspace_bytes = bytes, .paths = {path}};
  }

  void operator()(const Buffers& buffers) const {
    const int64_t keys = length_ ? *buffers.In<int64_t>(*length_) : keys_.rows;
    const int64_t blocks = DivideUp(queries_.rows, block_rows_);
    const int64_t cost = DivideUp(block_rows_, 8) * keys * (keys_.columns + values_.columns);
    std::vector<int64_t> packed(reads_in_place_ ? 0 : buffers.pool->size(), -1);
    buffers.pool->ParallelFor(
        std::ssize(queries_.offsets) * blocks, cost, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const int64_t first = i % blocks * block_rows_;
            const Block block = {i / blocks, first, std::min(block_rows_, queries_.rows - first),
                                 keys};
            if (!reads_in_place_ &&
                !SharesKeys(std::exchange(packed[ThreadPool::ThisThread()], block.item),
                            block.item))
              Pack(buffers, block);
            Attend(buffers, block);
          }
        });
  }

 private:
  using Block = AttentionWeights::Block;

  // Where each part of a thread's workspace starts, in floats.
  struct Parts {
    int64_t queries, keys, values, scores, sums, spare;
    int64_t end = 0;
  };

  static int64_t Padded(int64_t floats) {
    return DivideUp(floats, kMaxTileColumns) * kMaxTileColumns;
  }
  static std::byte* BytesAt(float* x) { return reinterpret_cast<std::byte*>(x); }

  bool SharesKeys(int64_t a, int64_t b) const {
    return a >= 0 && keys_.offsets[a] == keys_.offsets[b] &&
           values_.offsets[a] == values_.offsets[b];
  }

  // Calls `visit(first, count, width)` for each panel of so many columns.
  template <typename Visit>
  void ForEachPanel(int64_t columns, const Visit& visit) const {
    for (int64_t first = 0; first < columns; first += panel_width_) {
      const int64_t count = std::min(panel_width_, columns - first);
      visit(first, count, DivideUp(count, tiles_.shapes.lanes) * tiles_.shapes.lanes);
    }
  }

  void Pack(const Buffers& buffers, const Block& block) const {
    auto* memory = buffers.Workspace<float>();
    const int64_t depth = keys_.columns;
    ForEachPanel(block.keys, [&](int64_t first, int64_t count, int64_t width) {
      float* wide = memory + at_.queries;
      std::fill(wide + count * depth, wide + width * depth, 0.0F);
      FindRowsConversion(keys_.dtype, DType::kF32, target_)(
          keys_.Row(buffers, block.item, first), keys_.pitch, BytesAt(wide), depth, count, depth);
      FindTransposition(target_)(wide, depth, memory + at_.keys + first * depth, width, width,
                                 depth);
    });
    ForEachPanel(values_.columns, [&](int64_t first, int64_t count, int64_t width) {
      float* panel = memory + at_.values + first * block.keys;
      if (count < width) std::fill_n(panel, block.keys * width, 0.0F);
      FindRowsConversion(values_.dtype, DType::kF32, target_)(
          values_.Row(buffers, block.item, 0) + first * values_.width, values_.pitch,
          BytesAt(panel), width, block.keys, count);
    });
  }

  // The block's rows, at those offsets from `a`, times packed panels.
  void Multiply(const Block& block, const float* a, const int64_t* offsets, int64_t depth,
                const float* panels, int64_t columns, float* out, int64_t pitch) const {
    const std::array<Span, 1> spans = {{{0, depth}}};
    ForEachPanel(columns, [&](int64_t first, int64_t /*count*/, int64_t width) {
      const int64_t height = width == panel_width_ ? tiles_.shapes.rows_of_widest : kMaxTileRows;
      for (int64_t row = 0; row < block.queries; row += height) {
        tiles_.Multiply({a,
                         offsets + row,
                         spans,
                         panels + first * depth,
                         out + row * pitch + first,
                         pitch,
                         false,
                         {reinterpret_cast<const std::byte*>(a), 0}},
                        std::min(height, block.queries - row), width / tiles_.shapes.lanes);
      }
    });
  }

  void Attend(const Buffers& buffers, const Block& block) const {
    auto* memory = buffers.Workspace<float>();
    float* queries = memory + at_.queries;
    float* scores = memory + at_.scores;
    float* sums = memory + at_.sums;
    const int64_t depth = queries_.columns;
    const int64_t columns = values_.columns;
    const auto stored = [&](const Matrices& x) {
      return StoredRows{x.Row(buffers, block.item, 0), x.pitch, block.keys, x.columns};
    };

    widen_queries_(queries_.Row(buffers, block.item, block.first_query), queries_.pitch,
                   BytesAt(queries), depth, block.queries, depth);
    reads_in_place_ ? dots_(queries, stored(keys_), scores)
                    : Multiply(block, queries, query_offsets_.data(), depth, memory + at_.keys,
                               block.keys, scores, pitch_);
    weights_.Compute(buffers, block, scores, pitch_, memory + at_.spare);
    reads_in_place_ ? weighted_sum_(scores, stored(values_), sums)
                    : Multiply(block, scores, weight_offsets_.data(), block.keys,
                               memory + at_.values, columns, sums, Padded(columns));
    narrow_(
        BytesAt(sums), Padded(columns),
        buffers.output + (block.item * queries_.rows + block.first_query) * columns * out_width_,
        columns, block.queries, columns);
  }

  Matrices queries_;
  Matrices keys_;
  Matrices values_;
  AttentionWeights weights_;
  std::optional<size_t> length_;
  SimdTarget target_;
  TileKernels<Tile> tiles_;
  int64_t panel_width_;
  bool reads_in_place_;
  int64_t block_rows_;
  int64_t pitch_;  // Of the scores.
  ConvertRows widen_queries_;
  ConvertRows narrow_;
  decltype(RowProducts::dots) dots_;
  decltype(RowProducts::weighted_sum) weighted_sum_;
  std::vector<int64_t> query_offsets_;
  std::vector<int64_t> weight_offsets_;
  int64_t out_width_;
  Parts at_ = {};
};

}  // namespace

Kernel Plan(const Attention& op, const Node& node, const PlanContext& context) {
  return AttentionKernel(op, node, context.target).AsKernel();
}

}  // namespace difftest::subject
