#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reference/reference.h"
#include "subject/engine.h"

namespace difftest::harness {

struct Timing {
  std::string engine;  // "engine" or "libtorch".
  std::string function;
  int threads = 1;
  size_t runs = 0;
  double median_ms = 0;
  double min_ms = 0;
  double max_ms = 0;
};

struct BenchBudget {
  double seconds = 1;            // For each side.
  std::optional<int> runs = {};  // In place of a time.
};

// Times our engine and then native LibTorch, warm and on the same data, at `options.threads`. They
// take turns, so that a change in the machine's load hits both.
std::vector<Timing> Bench(const reference::Job& job, const subject::Options& options,
                          BenchBudget budget);

}  // namespace difftest::harness
