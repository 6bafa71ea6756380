#include "reference/bounds/rules.h"

#include <algorithm>
#include <unordered_map>

#include "reference/bounds/sum.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

// Carried through one product after another, a bound soon exceeds this share of the values. It
// would then pass faults that a comparison with LibTorch's own error catches.
constexpr double kWidestUsefulBound = 1e-4;

// Errors are computed when they are needed, through all the ops before. Past this many, they are
// settled at their worst case, so that a long region costs no more per op than a short one.
constexpr int kMostSteps = 24;

const Rule* FindRule(const std::string& name) {
  static const auto kRules = [] {
    std::unordered_map<std::string, Rule> all;
    for (const auto family : {ExactRules, PointwiseRules, ProductRules, ReductionRules}) {
      for (auto& [short_name, rule] : family()) all.emplace("aten." + short_name, std::move(rule));
    }
    return all;
  }();
  auto found = kRules.find(name);
  if (found == kRules.end()) found = kRules.find(name.substr(0, name.rfind('.')));
  return found == kRules.end() ? nullptr : &found->second;
}

bool SaysNothing(const Estimate& estimate) {
  const auto total = [](const at::Tensor& x) { return x.abs().nansum().item<double>(); };
  return total(estimate.error(Tier::kTypical)) > kWidestUsefulBound * total(estimate.value);
}

// A narrow value that is never observed may have been rounded on its way to the next op, or not.
Estimate WithStorageRounding(Estimate estimate, double unit) {
  const at::Tensor rounding = estimate.value.abs().nan_to_num(0, 0, 0) * unit;
  estimate.error = [rounding, inner = estimate.error](Tier tier) {
    return tier == Tier::kWorst ? inner(tier).view_as(rounding) + rounding : inner(tier);
  };
  estimate.sum = nullptr;
  estimate.replay = nullptr;
  return estimate;
}

}  // namespace

Estimate EstimateWithBound(const Call& call) {
  const Rule* rule = FindRule(call.name());
  if (call.result().numel() == 0) return {};
  if (rule == nullptr) return Unbounded(call);
  Estimate estimate = (*rule)(call);
  if (estimate.is_exact()) return estimate;

  const bool is_product = estimate.products > 0;
  int products = 0;
  for (size_t i = 0; i < call.size(); ++i) {
    for (const Operand& x : call.All(i)) {
      products = std::max(products, x.estimate.products);
      estimate.is_bounded &= x.estimate.is_bounded;
      if (!is_product && x.has_error()) estimate.steps += x.estimate.steps;
    }
  }
  if (is_product && products > 0 && (!estimate.is_bounded || SaysNothing(estimate))) {
    // Weak evidence still has to allow for this product's own rounding.
    Sum alone = *estimate.sum;
    alone.carried = at::Tensor();
    estimate = alone.Bound(estimate.value, call);
    estimate.is_bounded = false;
  }
  estimate.products = products + (is_product ? 1 : 0);
  if (!estimate.error) return estimate;
  if (!call.result().is_floating_point() && estimate.is_bounded &&
      !estimate.error(Tier::kWorst).any().item<bool>())
    return {};
  if (estimate.steps > kMostSteps) {
    estimate = {.value = estimate.value,
                .error = Fixed(estimate.error(Tier::kWorst)),
                .products = estimate.products,
                .is_bounded = estimate.is_bounded};
  }

  const double storage_unit = UnitRoundoff(DTypeOf(call.result()).value_or(DType::kF64));
  return storage_unit > call.unit() ? WithStorageRounding(estimate, storage_unit) : estimate;
}

}  // namespace difftest::reference
