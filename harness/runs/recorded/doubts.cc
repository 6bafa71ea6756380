#include "harness/runs/recorded/doubts.h"

#include <algorithm>
#include <cmath>

#include "harness/judge/compare.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

bool AreFarApart(const Tensor& a, const Tensor& b) {
  constexpr double kFar = 0.25;
  if (Describe(a) != Describe(b)) return true;
  if (a == b) return false;
  const ErrorStatistics distance = Distance(a, b);
  return distance.rms_error > kFar * distance.rms_value;
}

bool AreFarApart(const Outputs& a, const Outputs& b) {
  const auto are_near = [](const Tensor& x, const Tensor& y) { return !AreFarApart(x, y); };
  return !std::ranges::equal(a.results, b.results, are_near) ||
         std::ranges::any_of(a.mutated_inputs, [&](const auto& written) {
           const auto other = b.mutated_inputs.find(written.first);
           return other != b.mutated_inputs.end() && !are_near(written.second, other->second);
         });
}

// Results may be far apart and both right, as at a tie. If LibTorch gives them too, then it is
// PyTorch that is wrong, and not the recording.
bool ComputesSomethingElse(const reference::Job& job, const Outputs& of_pytorch) {
  return AreFarApart(of_pytorch, reference::Native(job).Run()) &&
         std::ranges::any_of(JudgeJob(job, {.values = {}, .outputs = of_pytorch}).ops, Fails,
                             &OpResult::verdict);
}

// How far a right engine's value may be from PyTorch's, as a share of it. An integer that may
// differ at all may have sent Python another way.
double UncertaintyOf(reference::Expectation expected) {
  expected = WithEnsembleBound(std::move(expected));
  const DType dtype = expected.native.dtype();
  double most = 0;
  for (int64_t i = 0; i < expected.bound.size(); ++i) {
    const double bound = expected.bound.At(i);
    if (bound == 0) continue;
    const double share = bound / std::abs(expected.oracle.At(i));
    most = std::max(most, IsFloat(dtype) && share < 1 ? share : HUGE_VAL);
  }
  return most + (IsFloat(dtype) ? UnitRoundoff(dtype) : 0);
}

struct Escape {
  double uncertainty = 0;
  std::string key = {};
};

Escape LeastCertain(const reference::Job& job, const std::vector<std::string>& escapes) {
  Escape least;
  if (escapes.empty()) return least;
  reference::LockStep reference(job.profile);
  reference.Run(job, [&](const reference::Site& site) {
    if (std::ranges::count(escapes, site.key) == 0) return;
    const double uncertainty = UncertaintyOf(reference.Expect(site));
    if (uncertainty > least.uncertainty) least = {uncertainty, site.key};
  });
  return least;
}

void TakeBack(const std::string& why, OpResult& row) {
  row.verdict = Verdict::kInconclusive;
  row.cause = Format("{}; {}", why, row.cause);
  row.detail.reset();
}

void DoubtDivergences(const reference::Job& job, const Recording& recording,
                      std::vector<OpResult>& rows) {
  constexpr double kGrowth = 4;  // Of an error, in whatever Python has computed from it.
  const Escape escape = LeastCertain(job, recording.escapes);
  const auto source = std::ranges::find(rows, escape.key, &OpResult::value);
  const std::string why =
      Format("the reference reads a rounded value into Python{}, which may explain this",
             source == rows.end() ? "" : " at " + source->origin);
  for (OpResult& row : rows) {
    if (row.verdict != Verdict::kDiverge) continue;
    const ErrorStatistics errors = row.statistics.value_or(ErrorStatistics());
    const bool is_small = errors.max_error > 0 && row.ratio < kLargestRatio &&
                          errors.rms_error <= kGrowth * escape.uncertainty * errors.rms_value;
    if (!recording.doubt.empty()) {
      TakeBack(recording.doubt, row);
    } else if (is_small || std::isinf(escape.uncertainty)) {
      TakeBack(why, row);
    }
  }
}

}  // namespace

void RaiseDoubts(const reference::Job& job, RecordedSubject& subject, RunResult& result) {
  const bool agrees = result.verdict == Verdict::kAgree;
  if ((!agrees && result.verdict != Verdict::kDiverge) || subject.recording().is_own_reference)
    return;
  const Outputs of_pytorch = subject.OfPyTorch(*job.function).outputs.value_or(Outputs());
  if (agrees && !AreFarApart(of_pytorch, subject.Run(job, {}).outputs.value_or(Outputs()))) return;
  if (ComputesSomethingElse(job, of_pytorch)) {
    result.ops = {
        FunctionRow(*job.function, Verdict::kUnsupported,
                    "the ops that the reference called do not come to what it returned; it may run "
                    "code outside PyTorch's ops, or PyTorch may be wrong on its device")};
    result.resolution.reset();
  } else if (!agrees) {
    DoubtDivergences(job, subject.recording(), result.ops);
  }
  result.verdict = WorstOf(result.ops, agrees);
}

}  // namespace difftest::harness
