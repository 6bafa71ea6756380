#include "harness/judge/drift.h"

#include <map>

#include "harness/judge/compare.h"

namespace difftest::harness {

void MeasureDrift(const reference::Job& job, const Observations& observations,
                  std::vector<OpResult>& ops) {
  std::map<std::string, Drift> drifts;
  reference::RunFreely(
      job, [&](const reference::Site& site, const auto& expect) -> std::optional<Tensor> {
        const auto observed = observations.values.find(site.key);
        if (site.op == nullptr || observed == observations.values.end() ||
            !IsFloat(observed->second.dtype()))
          return {};
        const reference::Expectation expected = expect();
        if (Describe(observed->second) != Describe(expected.native)) return {};
        const ErrorStatistics subject = Distance(observed->second, expected.oracle);
        const ErrorStatistics native = Distance(expected.native, expected.oracle);
        if (subject.rms_value > 0 && native.rms_value > 0) {
          drifts[site.key] = {subject.rms_error / subject.rms_value,
                              native.rms_error / native.rms_value};
        }
        return {};
      });
  for (OpResult& row : ops) {
    if (drifts.contains(row.value)) row.drift = drifts.at(row.value);
  }
}

}  // namespace difftest::harness
