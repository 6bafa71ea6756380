#include "harness/judge/precision.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "harness/judge/compare.h"

namespace difftest::harness {
namespace {

using reference::Site;

int64_t CountNonFinite(const Tensor& x) {
  return VisitDType(x.dtype(), [&]<typename T> {
    return std::ranges::count_if(x.elements<T>(),
                                 [](T element) { return !std::isfinite(ToDouble(element)); });
  });
}

bool Overflowed(const Tensor& narrowed, const Tensor& original) {
  const int64_t count = narrowed.dtype() == original.dtype() ? 0 : CountNonFinite(narrowed);
  return count > 0 && count > CountNonFinite(original);
}

std::optional<double> SqnrOf(const Tensor& x, const Tensor& exact) {
  const ErrorStatistics distance = Distance(x, Widened(exact));
  const double decibels = 20 * std::log10(distance.rms_value / distance.rms_error);
  return std::isfinite(decibels) ? std::optional(decibels) : std::nullopt;
}

std::vector<PrecisionLoss> OverflowedData(const reference::Job& original,
                                          const reference::Job& narrowed) {
  std::vector<PrecisionLoss> losses;
  const Function& function = *original.function;
  for (size_t i = 0; i < original.inputs.size(); ++i) {
    if (Overflowed(narrowed.inputs[i], original.inputs[i]))
      losses.push_back({function.values[function.body.arguments[i]].key,
                        "input",
                        function.location.line,
                        {},
                        true});
  }
  ForEachReachableOp(*original.program, function, [&](const Function&, const Op& op) {
    if (op.kind == OpKind::kWeight &&
        Overflowed(narrowed.weights[op.target], original.weights[op.target]))
      losses.push_back(
          {original.program->weights[op.target].name(), "weight", op.location.line, {}, true});
  });
  return losses;
}

}  // namespace

PrecisionRun MeasurePrecision(const reference::Job& original, const reference::Job& narrowed,
                              const Observations& observations) {
  std::map<std::string, int64_t> non_finite;
  reference::RunFreely(
      narrowed, [&](const Site& site, const auto& expect) -> std::optional<Tensor> {
        if (site.kind != Site::Kind::kComputed) return {};
        const auto observed = observations.values.find(site.key);
        non_finite[site.key] = CountNonFinite(
            observed != observations.values.end() ? observed->second : expect().native);
        return {};
      });

  PrecisionRun run = {OverflowedData(original, narrowed), {}};
  run.original = reference::RunFreely(
      original, [&](const Site& site, const auto& expect) -> std::optional<Tensor> {
        const auto observed = observations.values.find(site.key);
        const bool is_observed = observed != observations.values.end();
        if (site.kind != Site::Kind::kComputed || (!is_observed && non_finite[site.key] == 0))
          return {};
        const reference::Expectation expected = expect();
        if (!IsFloat(expected.native.dtype())) return {};
        PrecisionLoss loss = {site.key, site.op->name, site.op->location.line};
        loss.overflowed =
            non_finite[site.key] > 0 && non_finite[site.key] > CountNonFinite(expected.native);
        if (is_observed && observed->second.shape() == expected.native.shape())
          loss.sqnr_db = SqnrOf(observed->second, expected.oracle);
        if (is_observed || loss.overflowed) run.losses.push_back(std::move(loss));
        return {};
      });
  return run;
}

}  // namespace difftest::harness
