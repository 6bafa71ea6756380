#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reference/reference.h"
#include "subject/engine.h"

namespace difftest::harness {

// One function to time.
struct Workload {
  reference::Job job;
  // If that has f16 or bf16. A peer runs whichever of the two it is faster on.
  std::optional<reference::Job> in_f32 = {};
  std::string gguf = {};  // The same model for llama.cpp, if the job is one step of decoding.
};

struct Timing {
  std::string engine;  // "engine", or a peer's name.
  bool is_widened = false;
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
  size_t weight_bytes = 0;                 // As the model stores them.
  std::vector<std::string> warnings = {};  // Why a peer did not take part.
};

struct BenchOptions {
  subject::Options engine;
  std::vector<std::string> peers = {};  // As --peer spells them. None means all.
  int64_t context = 0;                  // The tokens in llama.cpp's cache.
  double seconds = 1;                   // For each side.
  std::optional<int> runs = {};         // In place of a time.
};

// Times our engine and its peers on each workload, warm and on the same data. All of them take
// turns, so that a change in the machine's load hits each. Throws InputError for an unknown peer.
std::vector<Race> Bench(const std::vector<Workload>& workloads, const BenchOptions& options);

}  // namespace difftest::harness
