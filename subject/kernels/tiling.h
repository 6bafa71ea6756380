#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "subject/graph/layout.h"
#include "subject/kernels/tile.h"
#include "subject/runtime/thread_pool.h"

namespace difftest::subject {

// Cuts matrix products into panels of columns and blocks of rows, which are the threads' tasks, and
// blocks into register tiles.
class Tiling {
 public:
  struct Extents {
    int64_t groups;
    int64_t rows;
    int64_t depth;
    int64_t columns;
  };

  // Columns of B that one tile spans. Packed, they are padded with zeros to whole vectors.
  struct Panel {
    int64_t group;
    int64_t first_column;
    int64_t columns;
    int64_t vectors;
    int64_t width;         // With the padding.
    int64_t lanes_before;  // The widths of all earlier panels.
  };

  // Some tiles of one panel.
  struct Block {
    Panel panel;
    int64_t first_tile;
    int64_t tiles;
    int64_t first_row;
    int64_t rows;
    bool has_new_rows;  // The block before, on the same thread, did not have the same rows of A.
  };

  Tiling(Extents extents, TileShapes shapes, int64_t max_block_rows)
      : extents_(extents),
        lanes_(shapes.lanes),
        vectors_(DivideUp(extents.columns, lanes_)),
        panels_(DivideUp(vectors_, shapes.max_vectors)) {
    const int64_t tile_rows =
        DivideUp(vectors_, panels_) == shapes.max_vectors ? shapes.rows_of_widest : kMaxTileRows;
    tiles_ = DivideUp(extents.rows, tile_rows);
    blocks_ = DivideUp(tiles_, max_block_rows / tile_rows);
    least_rows_ = extents.rows / tiles_;
    taller_tiles_ = extents.rows % tiles_;
  }

  // The widths of all panels.
  int64_t total_lanes() const { return extents_.groups * vectors_ * lanes_; }
  // No block has more.
  int64_t block_rows() const { return FirstRow(DivideUp(tiles_, blocks_)); }

  // Calls `visit(panel)`.
  template <typename Visit>
  void ForEachPanel(ThreadPool& pool, const Visit& visit) const {
    pool.ParallelFor(extents_.groups * panels_, extents_.depth * extents_.columns / panels_,
                     [&](int64_t begin, int64_t end) {
                       for (int64_t i = begin; i < end; ++i)
                         visit(PanelAt(i / panels_, i % panels_));
                     });
  }

  // Calls `visit(block)`. The panels of the same rows follow each other.
  template <typename Visit>
  void ForEachBlock(ThreadPool& pool, const Visit& visit) const {
    // About how many multiply-adds take as long as moving one element.
    constexpr int64_t kMultipliesPerMove = 8;
    // With few rows, the time goes into reading the panel.
    const int64_t rows = std::max(extents_.rows / blocks_, kMultipliesPerMove);
    const int64_t cost = rows * (extents_.depth + kMultipliesPerMove) * extents_.columns / panels_ /
                         kMultipliesPerMove;
    struct alignas(64) Latest {
      int64_t rows = -1;
    };
    std::vector<Latest> latest(pool.size());
    pool.ParallelFor(extents_.groups * blocks_ * panels_, cost, [&](int64_t begin, int64_t end) {
      int64_t& last_rows = latest[ThreadPool::ThisThread()].rows;
      for (int64_t i = begin; i < end; ++i) {
        const auto [first, last] = Part(tiles_, blocks_, i / panels_ % blocks_);
        visit(Block{.panel = PanelAt(i / (blocks_ * panels_), i % panels_),
                    .first_tile = first,
                    .tiles = last - first,
                    .first_row = FirstRow(first),
                    .rows = FirstRow(last) - FirstRow(first),
                    .has_new_rows = std::exchange(last_rows, i / panels_) != i / panels_});
      }
    });
  }

  // Calls `visit(row, rows, ahead)` for each tile, with its first row in the block. They multiply
  // by `weights`, in rows of `row_bytes`, and between them prefetch as much of what follows.
  template <typename Visit>
  void ForEachTile(const Block& block, std::span<const std::byte> weights, int64_t row_bytes,
                   const Visit& visit) const {
    const int64_t step = DivideUp(row_bytes, block.tiles);
    const int64_t share = std::ssize(weights) / block.tiles;
    for (int64_t t = 0, row = 0; t < block.tiles; ++t) {
      const int64_t rows = least_rows_ + (block.first_tile + t < taller_tiles_ ? 1 : 0);
      visit(row, rows, Lookahead{weights.data() + weights.size() + t * share, step});
      row += rows;
    }
  }

 private:
  // Part `i` of `total` cut into `parts` that differ by at most one.
  static std::pair<int64_t, int64_t> Part(int64_t total, int64_t parts, int64_t i) {
    return {total * i / parts, total * (i + 1) / parts};
  }

  // Tiles differ by one row at most. The last one ends where the next would start.
  int64_t FirstRow(int64_t tile) const {
    return tile * least_rows_ + std::min(tile, taller_tiles_);
  }

  Panel PanelAt(int64_t group, int64_t index) const {
    const auto [first, last] = Part(vectors_, panels_, index);
    return {.group = group,
            .first_column = first * lanes_,
            .columns = std::min(last * lanes_, extents_.columns) - first * lanes_,
            .vectors = last - first,
            .width = (last - first) * lanes_,
            .lanes_before = (group * vectors_ + first) * lanes_};
  }

  Extents extents_;
  int64_t lanes_;
  int64_t vectors_;
  int64_t panels_;
  int64_t tiles_;
  int64_t blocks_;
  int64_t least_rows_;
  int64_t taller_tiles_;
};

}  // namespace difftest::subject
