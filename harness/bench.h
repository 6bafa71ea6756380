#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reference/reference.h"
#include "subject/engine.h"

namespace difftest::harness {

// One function to time. LibTorch gets it in f32 where it has f16 or bf16, since that is the fastest
// way to run it on any CPU.
struct Workload {
  reference::Job engine;
  reference::Job libtorch;
};

struct Timing {
  std::string model;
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

// Times our engine and then native LibTorch on each workload, warm and on the same data, at
// `options.threads`. All of them take turns, so that a change in the machine's load hits each.
std::vector<Timing> Bench(const std::vector<Workload>& workloads, const subject::Options& options,
                          BenchBudget budget);

}  // namespace difftest::harness
