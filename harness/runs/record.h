#pragma once

#include "harness/judge/result_fields.h"
#include "harness/runs/environment.h"
#include "harness/runs/run.h"

namespace difftest::harness {

using VerdictCounts = std::array<int64_t, kVerdictNames.size()>;

inline int64_t CountOf(Verdict verdict, const VerdictCounts& counts) {
  return counts.at(static_cast<size_t>(verdict));
}

// What a run and a campaign both say of how they were made.
struct Circumstances {
  std::optional<int64_t> id = {};  // Once it is in the store.
  std::string subject_version = {};
  uint64_t seed = 0;
  std::vector<std::string> profile = {};  // See Declarations().
  std::vector<reference::Tolerance> tolerances = {};
  std::vector<std::string> command = {};  // See CommandOf().
  Environment environment = {};
};

// A run with all that is needed to repeat it.
// NOLINTNEXTLINE(misc-multiple-inheritance): both are plain data, and its JSON is flat too.
struct RunRecord : RunResult, Circumstances {
  std::string model = {};
  std::string model_sha256 = {};
  int threads = 1;
  std::string simd = {};  // These two are empty unless the subject is our engine.
  std::set<std::string> disabled_passes = {};
  std::optional<DType> dtype = {};  // If the model ran at another precision than its own.

  VerdictCounts CountVerdicts() const;
  std::array<int64_t, kEvidenceNames.size()> CountEvidence() const;
  bool misses_least_sqnr() const { return loss && loss->is_missed; }
  // All that its failures need declared, if each of them is only rounding.
  std::optional<Trade> FindTrade() const;
  // The first row of that finding, or of any. Null if there is none.
  const OpResult* FindRow(std::optional<int64_t> finding = {}) const;
};

void ListFields(Fields& fields, RunRecord& run);

// An object with a count for each name.
void ListCounts(Fields& fields, std::string_view name, std::span<const std::string_view> names,
                std::span<int64_t> counts);

// It is within its bound, and fails only by what its case states.
inline bool MissesStatedValue(const OpResult& row) {
  return row.verdict == Verdict::kDiverge && !row.ratio;
}

// "line 12", or in an ONNX file "node /conv1/Conv". It is of anything with an op, an origin and a
// line.
template <typename Row>
std::string PlaceOf(const Row& row) {
  if (row.op.starts_with("ggml.") && row.value.find('@') != std::string::npos)
    return "node " + std::to_string(row.line);
  return row.op.starts_with("onnx.") && !row.origin.empty() ? "node " + row.origin
                                                            : "line " + std::to_string(row.line);
}

// What a value keeps: "31.5 dB", "all" or "nothing".
std::string SqnrText(double sqnr_db);

}  // namespace difftest::harness
