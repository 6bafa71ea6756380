#include "harness/runs/recorded/conventions.h"

#include <algorithm>
#include <map>

#include "harness/judge/judge_job.h"

namespace difftest::harness {
namespace {

using Keys = std::set<std::string>;

// By key: the observed values from which it is computed, with none observed in between.
std::map<std::string, Keys> ObservedSources(const Function& function,
                                            const NamedTensors& observed) {
  std::map<std::string, Keys> sources;
  for (const Op& op : function.body.ops) {
    Keys behind;
    for (const ValueId id : op.operands) {
      const std::string& key = function.values[id].key;
      const Keys& own = observed.contains(key) ? Keys{key} : sources[key];
      behind.insert(own.begin(), own.end());
    }
    for (const ValueId id : op.results) sources[function.values[id].key] = behind;
  }
  return sources;
}

double RmsErrorOf(const OpResult& row) {
  return row.statistics.value_or(ErrorStatistics()).rms_error;
}

}  // namespace

Keys OtherConventions(const reference::Job& job, Subject& subject,
                      const std::vector<OpResult>& rows) {
  Observations observations = subject.Run(job, {});
  std::map<std::string, double> errors;
  for (const OpResult& row : rows) {
    if (Fails(row.verdict)) errors[row.value] = RmsErrorOf(row);
  }
  if (errors.size() < 2 || observations.values.empty()) return {};

  std::map<std::string, Keys> sources = ObservedSources(*job.function, observations.values);
  for (const auto& [key, error] : errors) {
    for (const std::string& source : sources[key]) {
      if (errors.contains(source)) observations.withheld.insert(source);
    }
  }
  if (observations.withheld.empty()) return {};

  // Two faults in a row add up. They may drown in a longer region, but they do not cancel.
  std::vector<std::string> cured;
  for (const OpResult& row : JudgeJob(job, observations).ops) {
    if (row.region.empty() && Passes(row.verdict) && errors.contains(row.value) &&
        2 * RmsErrorOf(row) < errors.at(row.value))
      cured.push_back(row.value);
  }
  Keys excused;
  while (!cured.empty()) {
    const Keys& behind = sources[cured.back()];
    cured.pop_back();
    for (const std::string& source : behind) {
      if (observations.withheld.contains(source) && excused.insert(source).second)
        cured.push_back(source);
    }
  }
  return excused;
}

}  // namespace difftest::harness
