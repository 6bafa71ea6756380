#include "harness/judge/compare.h"
#include "harness/judge/judge_job.h"
#include "reference/lock_step.h"

namespace difftest::harness {
namespace {

using reference::Site;

Tensor Observed(const Observations& observations, const Site& site) {
  if (const Outputs* outputs = site.is_output() ? observations.FindShippedOutputs() : nullptr) {
    if (site.kind == Site::Kind::kResult && site.index < outputs->results.size())
      return outputs->results[site.index];
    if (site.kind == Site::Kind::kMutatedInput && outputs->mutated_inputs.contains(site.index))
      return outputs->mutated_inputs.at(site.index);
  }
  return observations.Take(site.key).value_or(Tensor());
}

}  // namespace

FreeRun MeasureDrift(const reference::Job& job, const Observations& observations) {
  FreeRun run;
  reference::LockStep freely(job.profile, reference::LockStep::Bounds::kNone);
  run.native = freely.Run(job, [&](const Site& site) {
    if (site.kind == Site::Kind::kResult)
      run.exact.results.push_back(Widened(freely.Expect(site).oracle));
    if (site.kind == Site::Kind::kMutatedInput)
      run.exact.mutated_inputs[site.index] = Widened(freely.Expect(site).oracle);
    const Tensor observed = Observed(observations, site);
    if (!observed.defined() || !IsFloat(observed.dtype())) return;
    const reference::Expectation expected = freely.Expect(site);
    if (Describe(observed) != Describe(expected.native)) return;
    const ErrorStatistics subject = Distance(observed, expected.oracle);
    const ErrorStatistics native = Distance(expected.native, expected.oracle);
    if (subject.rms_value > 0 && native.rms_value > 0) {
      run.drifts.insert_or_assign(site.key, Drift{subject.rms_error / subject.rms_value,
                                                  native.rms_error / native.rms_value});
    }
  });
  return run;
}

}  // namespace difftest::harness
