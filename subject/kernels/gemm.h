#pragma once

#include <vector>

#include "subject/kernels/kernel.h"
#include "subject/kernels/tile.h"

namespace difftest::subject {

// Matrix products of one size, out = A · B, by where their elements lie in inputs 0 and 1.
struct GemmProblem {
  // One of the products: an item of a batch, or a convolution's group. These are its offsets.
  struct Group {
    int64_t a = 0;
    int64_t b = 0;
    int64_t out = 0;
    int64_t bias = 0;
  };

  std::vector<Group> groups;
  std::vector<int64_t> a_rows;  // Where each row of A starts.
  std::vector<Run> runs;        // What a row of A consists of.
  std::vector<int64_t> b_rows;  // Where each row of B starts: one per element of the runs.
  int64_t b_column_stride = 1;
  int64_t columns = 0;
  int64_t out_stride = 0;
};

Kernel PlanGemm(GemmProblem problem, const Epilogue& epilogue, const Node& node,
                const PlanContext& context);

}  // namespace difftest::subject
