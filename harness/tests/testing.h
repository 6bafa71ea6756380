#pragma once

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "harness/engines/engine_subject.h"
#include "harness/judge/judge_job.h"
#include "harness/judge/profiles.h"
#include "harness/runs/run.h"
#include "ir/format.h"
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

// In f16 and bf16, LibTorch rounds an intermediate of these ops, and so leaves its own bound.
inline bool IsLibTorchsDoubleRounding(const OpResult& row) {
  const std::set<std::string> ops = {"aten.add.Tensor", "aten.pow.Tensor_Scalar", "aten.rsqrt",
                                     "aten.softmax.int"};
  return row.verdict == Verdict::kReferenceWrong && row.type.ends_with("f16") &&
         ops.contains(row.op);
}

// A line for each row that does not agree on the evidence of a bound.
inline std::vector<std::string> Complaints(const std::vector<OpResult>& ops) {
  std::vector<std::string> lines;
  for (const OpResult& row : ops) {
    if (IsLibTorchsDoubleRounding(row)) continue;
    const bool lacks_bound = row.evidence == Evidence::kWeak && row.op != "untouched program";
    if (row.verdict == Verdict::kAgree && !lacks_bound) continue;
    lines.push_back(Format("{} = {}: {} {}", row.value, row.op, Name(row.verdict),
                           row.verdict == Verdict::kAgree ? "weakly" : row.cause));
  }
  return lines;
}

inline Tensor Scaled(const Tensor& x, double factor) {
  Tensor scaled = x.Clone();
  for (int64_t i = 0; i < x.size(); ++i) scaled.Set(i, x.At(i) * factor);
  return scaled;
}

inline RunResult RunOnEngine(const Program& program, RunOptions options = {},
                             subject::Options engine = {}) {
  engine.threads = 2;
  EngineSubject subject(engine);
  options.profile = Combined(subject.profile(), options.profile);
  return RunModel(program, subject, options);
}

// Builds a program, and judges the engine on it: on each SIMD target, with the passes on and off.
class JudgedProgram : public testing::Test {
 protected:
  using Builder = test::Builder;

  Builder::Ref Input(const Shape& shape) {
    return b_.Input(test::As(real_, Scaled(test::Noise(shape, ++seed_), 5)));
  }
  Builder::Ref Weight(const Shape& shape) {
    return b_.Weight(test::As(real_, test::Noise(shape, ++seed_)));
  }
  Builder::Ref Whole(DType dtype, const std::vector<double>& values) {
    return b_.Input(Tensor::Of(dtype, {std::ssize(values)}, values));
  }

  // Adds an op whose result is returned.
  Builder::Ref Op(const std::string& name, const std::vector<Builder::Operand>& operands) {
    const Builder::Ref result = b_(name, operands);
    results_.emplace_back(result);
    return result;
  }

  void ExpectAgreement() {
    const Program program = b_.Return(results_);
    reference::Job job = JobOf(program, b_.inputs());
    job.profile = EngineSubject({}).profile();
    for (const std::string& simd : subject::SimdTargets()) {
      for (const std::set<std::string>& disabled : {std::set<std::string>(), {"all"}}) {
        const Observations seen = EngineSubject({.threads = 2, .simd = simd}).Run(job, disabled);
        EXPECT_THAT(Complaints(JudgeJob(job, seen).ops), testing::IsEmpty())
            << simd << ", passes off: " << disabled.size();
      }
    }
  }

  Builder b_;
  DType real_ = DType::kF32;  // Of Input() and Weight().

 private:
  std::vector<Builder::Operand> results_;
  unsigned seed_ = 0;
};

// Our engine, with one value made 0.1% too large.
class SlightlyWrongEngine : public EngineSubject {
 public:
  SlightlyWrongEngine(std::string key, const subject::Options& options)
      : EngineSubject(options), key_(std::move(key)) {}

 protected:
  std::optional<Tensor> Replace(const std::string& key, const Tensor& value) override {
    return key == key_ ? std::optional(Scaled(value, 1.001)) : std::nullopt;
  }

 private:
  std::string key_;
};

// CI asks for a sample of each long suite.
inline bool IsSample() {
  return std::getenv("DIFFTEST_SAMPLE") != nullptr;  // NOLINT(concurrency-mt-unsafe)
}

inline int FullOrSample(int full, int sample) { return IsSample() ? sample : full; }

}  // namespace difftest::harness
