#include "reference/bounds/rules.h"

#include <algorithm>
#include <unordered_map>

#include "reference/interpreter/tensors.h"
#include "reference/reference.h"

namespace difftest::reference {
namespace {

// Carried through one product after another, a bound soon exceeds this share of the values. It
// would then pass faults that a comparison with LibTorch's own error catches.
constexpr double kWidestUsefulBound = 1e-4;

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
  if (rule == nullptr || call.Any([](const Operand& x) { return !x.estimate.is_bounded; }))
    return Unbounded(call);

  Estimate estimate = (*rule)(call);
  if (!estimate.error) return estimate;
  const bool is_product = estimate.products > 0;
  int before = 0;
  for (size_t i = 0; i < call.size(); ++i) {
    for (const Operand& x : call.All(i)) before = std::max(before, x.estimate.products);
  }
  estimate.products += before;
  if (is_product && before > 0 && SaysNothing(estimate))
    return {.value = estimate.value, .is_bounded = false};

  const double storage_unit = UnitRoundoff(DTypeOf(call.result()).value_or(DType::kF64));
  return storage_unit > call.unit() ? WithStorageRounding(estimate, storage_unit) : estimate;
}

bool HasBound(std::string_view op_name) {
  const Operator* callee = Operator::Find(op_name);
  return callee != nullptr && FindRule(callee->plain_name()) != nullptr;
}

}  // namespace difftest::reference
