#include <algorithm>
#include <cmath>

#include "harness/judge/judge_job.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Empty if they agree.
std::string Discrepancy(const Tensor& x, const std::vector<double>& values, double tolerance) {
  if ((values.size() != 1 || x.size() == 0) && std::ssize(values) != x.size())
    return Format("it has {} elements, and the case states {}", x.size(), values.size());
  for (int64_t i = 0; i < x.size(); ++i) {
    const double y = values[values.size() == 1 ? 0 : i];
    const bool is_close = std::isfinite(y) && std::abs(x.At(i) - y) <= tolerance * std::abs(y);
    if (!is_close && x.At(i) != y && !(std::isnan(x.At(i)) && std::isnan(y)))
      return Format("element {} is {:.9g}, and the case states {:.9g}", i, x.At(i), y);
  }
  return "";
}

}  // namespace

void CheckStatedValues(const StatedValues& stated, const Function& function,
                       const Observations& observations, Judgement& judgement) {
  // A divergence that has been found says more than its effect on a result would.
  if (stated.results.empty() || !observations.outputs ||
      std::ranges::any_of(judgement.ops, Fails, &OpResult::verdict))
    return;
  const std::vector<Tensor>& results = observations.outputs->results;
  if (results.size() != stated.results.size()) {
    throw InputError(Format("the case's 'expected' has {} results, and its program gives {}",
                            stated.results.size(), results.size()));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string key = judgement.outputs.at(i).value;
    const std::string cause = Discrepancy(results[i], stated.results[i], stated.tolerance);
    if (cause.empty() && std::erase(judgement.undecided_outputs, key) == 0) continue;
    OpResult& row = judgement.ops.emplace_back();
    row.verdict = cause.empty() ? Verdict::kAgree : Verdict::kDiverge;
    row.evidence = Evidence::kObserved;
    row.cause = cause;
    row.function = function.name;
    row.value = key;
    row.op = "return";
    row.line = function.location.line;
    row.type = Describe(results[i]);
  }
}

}  // namespace difftest::harness
