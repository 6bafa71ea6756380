#include <algorithm>
#include <cmath>

#include "harness/base/supervisor.h"
#include "harness/engines/engine_subject.h"
#include "harness/judge/judge_job.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Empty if there is none. Which NaN it is does not count.
std::string Change(const Tensor& before, const Tensor& after) {
  if (before == after) return "";
  if (before.dtype() != after.dtype() || before.shape() != after.shape())
    return Format("it was {} and then {}", Describe(before), Describe(after));
  for (int64_t i = 0; i < before.size(); ++i) {
    const double a = before.At(i);
    const double b = after.At(i);
    if (a != b && (!std::isnan(a) || !std::isnan(b)))
      return Format("element {} was {:.9g} and then {:.9g}", i, a, b);
  }
  return "";
}

}  // namespace

Observations Repeat(const reference::Job& job, int count,
                    const std::function<Observations()>& run) {
  Observations first = run();
  for (int number = 2; number <= count; ++number) {
    const Running running(Side::kSubject);  // Each run has the whole time limit.
    Observations next = run();
    for (const auto& [key, value] : next.values) {
      const auto before = first.values.find(key);
      const std::string change = before == first.values.end() ? "" : Change(before->second, value);
      if (!change.empty())
        next.unsteady[key] = Format("it changes from run to run: {} in run {}", change, number);
    }
    if (next.unsteady.empty()) continue;
    if (!job.profile.varies_order) return next;
    // The change itself is then no fault, but each run has to be right.
    next.unsteady.clear();
    const Judgement judgement = JudgeJob(job, next);
    next.remark = Format("that is in run {}, which differs from the first", number);
    if (std::ranges::any_of(judgement.ops, Fails, &OpResult::verdict)) return next;
  }
  return first;
}

}  // namespace difftest::harness
