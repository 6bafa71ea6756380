#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reference/reference.h"
#include "subject/engine.h"

namespace difftest::harness {

// One function to time. The peers get it in f32 where it has f16 or bf16, since that is the fastest
// way for them to run it on this kind of CPU.
struct Workload {
  reference::Job engine;
  reference::Job peers;
};

struct Timing {
  std::string engine;  // "engine", "libtorch" or "onnxruntime".
  size_t runs = 0;
  double median_ms = 0;
  double min_ms = 0;
  double max_ms = 0;
  double spread_ms = 0;  // From the first quartile to the third.
};

// One workload at one number of threads.
struct Race {
  std::string model;
  std::string function;
  int threads = 1;
  std::vector<Timing> timings = {};  // Our engine's first.
  subject::Costs costs = {};
  subject::Peaks peaks = {};
  std::string warning = {};  // Why ONNX Runtime did not take part, if this build has it.
};

struct BenchBudget {
  double seconds = 1;            // For each side.
  std::optional<int> runs = {};  // In place of a time.
};

// Times our engine, LibTorch and ONNX Runtime on each workload, warm and on the same data, at
// `options.threads`. All of them take turns, so that a change in the machine's load hits each.
std::vector<Race> Bench(const std::vector<Workload>& workloads, const subject::Options& options,
                        BenchBudget budget);

}  // namespace difftest::harness
