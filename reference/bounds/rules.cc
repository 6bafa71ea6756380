#include "reference/bounds/rules.h"

#include <algorithm>
#include <unordered_map>

#include <cmath>
#include "reference/bounds/storage.h"
#include "reference/bounds/sum.h"
#include "reference/bounds/trades.h"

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

// These functions hold those of the ops before. A copy would double with each op of a region.
template <typename Result, typename Argument>
void Share(std::function<Result(Argument)>& function) {
  if (!function) return;
  function = [shared = std::make_shared<std::function<Result(Argument)>>(std::move(function))](
                 Argument x) { return (*shared)(x); };
}

bool SaysNothing(const Estimate& estimate) {
  const auto total = [](const at::Tensor& x) { return x.abs().nansum().item<double>(); };
  return total(estimate.error(Tier::kTypical)) > kWidestUsefulBound * total(estimate.value);
}

}  // namespace

Estimate EstimateWithBound(const Call& as_stored) {
  const Rule* rule = FindRule(as_stored.name());
  if (as_stored.result().numel() == 0) return {};
  if (rule == nullptr) return Unbounded(as_stored);
  const Call call = WithFlushedOperands(WithStorageRounding(as_stored));
  Estimate estimate = (*rule)(call);
  if (estimate.is_exact()) return estimate;
  AllowApproximation(call, estimate);
  AllowHalfFolding(call, estimate);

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
    // Where the last bound says that any value is right, no evidence can say otherwise. That is not
    // carried further, or one attention mask would excuse all the layers after it.
    const at::Tensor is_free = estimate.is_bounded && alone.carried.defined()
                                   ? alone.carried.isfinite().logical_not()
                                   : at::Tensor();
    alone.carried = is_free.defined() && is_free.any().item<bool>()
                        ? alone.carried.new_zeros(is_free.sizes()).masked_fill(is_free, HUGE_VAL)
                        : at::Tensor();
    estimate = alone.Bound(estimate.value, call);
    estimate.is_bounded = false;
  }
  estimate.products = products + (is_product ? 1 : 0);
  if (!estimate.error) return estimate;
  // LibTorch's own integers may be off, if it has left the bound of a float before them.
  if (!call.result().is_floating_point() && estimate.is_bounded &&
      !estimate.error(Tier::kWorst).any().item<bool>() &&
      estimate.value.reshape(call.result().sizes()).equal(call.result()))
    return {};
  if (estimate.steps > kMostSteps) {
    estimate = {.value = estimate.value,
                .error = Fixed(estimate.error(Tier::kWorst)),
                .products = estimate.products,
                .is_bounded = estimate.is_bounded,
                .is_unrounded = estimate.is_unrounded};
  }
  Share(estimate.error);
  Share(estimate.replay);
  return estimate;
}

}  // namespace difftest::reference
