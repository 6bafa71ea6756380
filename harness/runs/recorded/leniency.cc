#include "harness/runs/recorded/leniency.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "harness/base/text.h"
#include "harness/judge/compare.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Over PyTorch's errors.
constexpr double kMargin = 1.5;
constexpr double kMarginOfWorst = 2;

// Infinite unless all that is wrong is finite, and could be rounding.
double RelativeErrorOf(const OpResult& row) {
  constexpr double kMostOfRounding = 0.25;
  const ErrorStatistics errors = row.statistics.value_or(ErrorStatistics());
  const double share = errors.rms_error / errors.rms_value;
  const bool is_finite =
      row.verdict == Verdict::kDiverge && row.ratio < kLargestRatio && errors.wild == 0;
  return is_finite && share <= kMostOfRounding ? share : HUGE_VAL;
}

bool IsAsNear(const OpResult& row, const OpResult& baseline) {
  constexpr double kDeviations = 5;
  const double error = RelativeErrorOf(baseline);
  if (!row.statistics || !baseline.statistics || std::isinf(error)) return false;
  const ErrorStatistics& ours = *row.statistics;
  const ErrorStatistics& theirs = *baseline.statistics;
  const double by_chance = kDeviations * error / std::sqrt(ours.elements);
  return RelativeErrorOf(row) <= kMargin * error &&
         ours.max_error <= kMarginOfWorst * theirs.max_error &&
         std::abs(ours.gain) <= kMargin * std::abs(theirs.gain) + by_chance;
}

bool HasHalfPrecision(const Function& function) {
  return std::ranges::any_of(function.values, [](const Value& value) {
    return value.type.dtype && IsHalf(*value.type.dtype);
  });
}

// With the ops of its region. It agrees unless there is a `doubt`.
void Excuse(const std::string& key, std::optional<double> resolution, const std::string& doubt,
            std::vector<OpResult>& rows) {
  for (OpResult& row : rows) {
    if (row.value != key && row.region != key) continue;
    row.verdict = doubt.empty() ? Verdict::kAgree : Verdict::kInconclusive;
    row.evidence = Evidence::kWeak;
    row.resolution = resolution;
    row.cause = doubt;
    row.ratio.reset();
    row.worst.reset();
    row.detail.reset();
  }
}

bool IsUndecided(const OpResult& row) {
  return row.verdict == Verdict::kInconclusive && row.evidence && row.region.empty();
}

void Conclude(RunResult& result) {
  result.verdict = WorstOf(result.ops, std::ranges::none_of(result.ops, IsUndecided));
  result.resolution = ResolutionOf(result.ops);
}

// An op that is its own reference must not excuse itself.
Observations BaselineOf(const reference::Job& job, const RecordedSubject& subject) {
  if (!subject.recording().is_own_reference) return subject.OfPyTorch(*job.function);
  return {.values = {}, .outputs = reference::Native(job).Run()};
}

// Gives the keys of the rows that are like that and that `excuse` has excused, given the baseline's
// row.
std::vector<std::string> ExcuseEach(
    const reference::Job& job, const RecordedSubject& subject, RunResult& result,
    const std::function<bool(const OpResult&)>& is_like,
    const std::function<bool(const OpResult&, const OpResult&)>& excuse) {
  std::vector<std::string> keys;
  if (std::ranges::none_of(result.ops, is_like)) return keys;
  for (const OpResult& own : JudgeJob(job, BaselineOf(job, subject)).ops) {
    const auto row = std::ranges::find_if(
        result.ops, [&](const OpResult& x) { return x.value == own.value && is_like(x); });
    if (row != result.ops.end() && own.statistics && excuse(*row, own)) keys.push_back(own.value);
  }
  if (!keys.empty()) Conclude(result);
  return keys;
}

}  // namespace

void AllowWhatPyTorchDoes(const reference::Job& job, const RecordedSubject& subject,
                          RunResult& result) {
  if (!HasHalfPrecision(*job.function)) return;
  const auto may_be_rounding = [](const OpResult& row) {
    return std::isfinite(RelativeErrorOf(row));
  };
  const auto keys = ExcuseEach(
      job, subject, result, may_be_rounding, [&](const OpResult& row, const OpResult& own) {
        if (!IsAsNear(row, own)) return false;
        const double error = RelativeErrorOf(own);
        const double resolution = (1 + kMargin) * error;
        const std::string doubt = Format(
            "PyTorch's own result is {:.2g}% from fp64, and the subject's is as far; let the "
            "reference compute this in f32",
            100 * error);
        Excuse(own.value, resolution, resolution < kCoarsestResolution ? "" : doubt, result.ops);
        return true;
      });
  if (keys.empty()) return;
  result.assumed.push_back(
      Format("PyTorch's own kernels round on the way to {}, so the subject need only be as near to "
             "fp64 as PyTorch is",
             Abridge(keys, 3)));
}

void AllowNoiseAroundZero(const reference::Job& job, const RecordedSubject& subject,
                          RunResult& result) {
  constexpr double kMarginOfNoise = 16;
  // Of PyTorch's error: what is left of a true zero in fp64, and of a sum of rounded terms that
  // cancel.
  const double nothing = subject.recording().is_own_reference ? 1 / kCoarsestResolution : 1e-4;
  const bool has_more = std::ranges::any_of(result.ops, Passes, &OpResult::verdict);
  if (!has_more && !subject.recording().is_own_reference) return;
  const auto is_noise = [](const OpResult& row) {
    return IsUndecided(row) && row.statistics && row.statistics->wild == 0;
  };
  const auto keys =
      ExcuseEach(job, subject, result, is_noise, [&](const OpResult& row, const OpResult& own) {
        const ErrorStatistics theirs = own.statistics.value_or(ErrorStatistics());
        const ErrorStatistics ours = row.statistics.value_or(ErrorStatistics());
        if (theirs.rms_value >= nothing * theirs.rms_error ||
            ours.rms_error > kMarginOfNoise * theirs.rms_error)
          return false;
        Excuse(own.value, std::nullopt, "", result.ops);
        return true;
      });
  if (keys.empty()) return;
  result.assumed.push_back(
      Format("{} cancels to zero, so it need only be as small as PyTorch's", Abridge(keys, 3)));
}

}  // namespace difftest::harness
