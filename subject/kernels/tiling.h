#pragma once

#include <algorithm>
#include <utility>

#include "subject/kernels/gemm.h"

namespace difftest::subject {

// Cuts a GemmProblem into panels of columns and blocks of rows, which are the threads' tasks, and
// blocks into register tiles.
class Tiling {
 public:
  static constexpr int64_t kMaxTilesPerBlock = 16;
  static constexpr int64_t kMaxBlockRows = kMaxTilesPerBlock * kMaxTileRows;
  // The most sums in a block of one panel, on any target.
  static constexpr int64_t kMaxBlockSize = kMaxBlockRows * 64;

  // Columns of B that one tile spans. Packed, they are padded with zeros to whole vectors.
  struct Panel {
    const GemmProblem::Group* group;
    int64_t first_column;
    int64_t columns;
    int64_t vectors;
    int64_t lanes_before;  // In all earlier panels.
  };

  Tiling(GemmProblem problem, int64_t lanes, int64_t max_vectors)
      : problem_(std::move(problem)),
        lanes_(lanes),
        vectors_(DivideUp(problem_.columns, lanes)),
        panels_(DivideUp(vectors_, max_vectors)),
        tiles_(DivideUp(std::ssize(problem_.a_rows), kMaxTileRows)),
        blocks_(DivideUp(tiles_, kMaxTilesPerBlock)),
        least_rows_(std::ssize(problem_.a_rows) / tiles_),
        taller_tiles_(std::ssize(problem_.a_rows) % tiles_) {}

  const GemmProblem& problem() const { return problem_; }
  int64_t depth() const { return std::ssize(problem_.b_rows); }
  // In all panels.
  int64_t total_lanes() const { return std::ssize(problem_.groups) * vectors_ * lanes_; }

  // Calls `visit(panel)`.
  template <typename Visit>
  void ForEachPanel(ThreadPool& pool, const Visit& visit) const {
    pool.ParallelFor(std::ssize(problem_.groups) * panels_, depth() * problem_.columns / panels_,
                     [&](int64_t begin, int64_t end) {
                       for (int64_t i = begin; i < end; ++i)
                         visit(PanelAt(i / panels_, i % panels_));
                     });
  }

  // Tiles [first_tile, last_tile) of one panel.
  struct Block {
    Panel panel;
    int64_t first_tile;
    int64_t last_tile;
    int64_t first_row;
    int64_t rows;
    int64_t out;        // Where its first sum belongs in the output.
    int64_t column;     // Its first, in what has a value for each column of the output.
    bool has_new_rows;  // The block before, on the same thread, did not have the same rows of A.
  };

  // Calls `visit(block)`. The panels of the same rows follow each other.
  template <typename Visit>
  void ForEachBlock(ThreadPool& pool, const Visit& visit) const {
    // About how many multiply-adds take as long as moving one element.
    constexpr int64_t kMultipliesPerMove = 8;
    // With few rows, the time goes into reading the panel.
    const int64_t rows = std::max(std::ssize(problem_.a_rows) / blocks_, kMultipliesPerMove);
    const int64_t cost =
        rows * (depth() + kMultipliesPerMove) * problem_.columns / panels_ / kMultipliesPerMove;
    pool.ParallelFor(
        std::ssize(problem_.groups) * blocks_ * panels_, cost, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const auto [first, last] = Part(tiles_, blocks_, i / panels_ % blocks_);
            const Panel panel = PanelAt(i / (blocks_ * panels_), i % panels_);
            visit(Block{.panel = panel,
                        .first_tile = first,
                        .last_tile = last,
                        .first_row = FirstRow(first),
                        .rows = FirstRow(last) - FirstRow(first),
                        .out = panel.group->out + FirstRow(first) * problem_.out_stride +
                               panel.first_column,
                        .column = panel.group->column + panel.first_column,
                        .has_new_rows = i == begin || panel.first_column == 0});
          }
        });
  }

  // Tiles differ by one row at most. The last one ends where the next would start.
  int64_t FirstRow(int64_t tile) const {
    return tile * least_rows_ + std::min(tile, taller_tiles_);
  }

 private:
  // Part `i` of `total` cut into `parts` that differ by at most one.
  static std::pair<int64_t, int64_t> Part(int64_t total, int64_t parts, int64_t i) {
    return {total * i / parts, total * (i + 1) / parts};
  }

  Panel PanelAt(int64_t group, int64_t index) const {
    const auto [first, last] = Part(vectors_, panels_, index);
    return {.group = &problem_.groups[group],
            .first_column = first * lanes_,
            .columns = std::min(last * lanes_, problem_.columns) - first * lanes_,
            .vectors = last - first,
            .lanes_before = (group * vectors_ + first) * lanes_};
  }

  GemmProblem problem_;
  int64_t lanes_;
  int64_t vectors_;
  int64_t panels_;
  int64_t tiles_;
  int64_t blocks_;
  int64_t least_rows_;
  int64_t taller_tiles_;
};

}  // namespace difftest::subject
