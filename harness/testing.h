#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "harness/judge/judge.h"
#include "harness/subjects/engine_subject.h"
#include "ir/testing.h"

namespace difftest::harness {

inline void PrintTo(Verdict verdict, std::ostream* out) { *out << Name(verdict); }

inline reference::Job JobOf(const Program& program, const std::vector<Tensor>& inputs) {
  reference::Job job = {&program, &program.Entry(), {}, inputs};
  for (const Weight& weight : program.weights) job.weights.push_back(weight.data);
  return job;
}

inline const OpResult& RowOf(const std::vector<OpResult>& ops, const std::string& key) {
  return ops.at(std::ranges::find(ops, key, &OpResult::value) - ops.begin());
}

// The keys of the rows with that verdict.
inline std::vector<std::string> KeysWith(Verdict verdict, const std::vector<OpResult>& ops) {
  std::vector<std::string> keys;
  for (const OpResult& row : ops) {
    if (row.verdict == verdict) keys.push_back(row.value);
  }
  return keys;
}

// A line for each row that does not agree on the evidence of a bound.
inline std::vector<std::string> Complaints(const std::vector<OpResult>& ops) {
  std::vector<std::string> lines;
  for (const OpResult& row : ops) {
    if (row.verdict == Verdict::kAgree && row.evidence != Evidence::kWeak) continue;
    lines.push_back(std::format("{} = {}: {} {}", row.value, row.op, Name(row.verdict),
                                row.verdict == Verdict::kAgree ? "weakly" : row.cause));
  }
  return lines;
}

inline Tensor Scaled(const Tensor& x, double factor) {
  Tensor scaled = x.Clone();
  for (int64_t i = 0; i < x.size(); ++i) scaled.Set(i, x.At(i) * factor);
  return scaled;
}

// Our engine, with one value made 0.1% too large.
class SlightlyWrongEngine : public EngineSubject {
 public:
  SlightlyWrongEngine(std::string key, const subject::Options& options)
      : EngineSubject(options), key_(std::move(key)) {}

 private:
  std::optional<Tensor> Replace(const std::string& key, const Tensor& value) override {
    return key == key_ ? std::optional(Scaled(value, 1.001)) : std::nullopt;
  }

  std::string key_;
};

}  // namespace difftest::harness
