#include "reference/bounds/rules.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "reference/bounds/storage.h"
#include "reference/bounds/sum.h"
#include "reference/bounds/trades.h"

namespace difftest::reference {
namespace {

// Carried through one product after another, a bound soon exceeds this share of the values. It
// would then pass faults that a comparison with LibTorch's own error catches.
constexpr double kWidestUsefulBound = 1e-4;
// No subject can show what is inside one op, so there a bound is given up only once it says
// nothing.
constexpr double kWidestBoundOfStep = 0.1;

// Errors are computed when they are needed, through all the ops before. Past this many, they are
// settled at their worst case, so that a long region costs no more per op than a short one.
constexpr int kMostSteps = 24;

const Rule* FindRule(const std::string& name) {
  static const auto kRules = [] {
    std::unordered_map<std::string, Rule> all;
    for (const auto family : {ExactRules, OrderRules, PointwiseRules, PoolRules, ProductRules,
                              ReductionRules, ResamplingRules, ScatterRules, StaircaseRules}) {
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

bool SaysNothing(const Estimate& estimate, bool is_step) {
  const auto total = [](const at::Tensor& x) { return x.abs().nansum().item<double>(); };
  const at::Tensor error = estimate.error(Tier::kTypical);
  if (is_step) return total(error.nan_to_num(0, 0)) > kWidestBoundOfStep * total(estimate.value);
  return total(error) > kWidestUsefulBound * total(estimate.value);
}

at::Tensor DiffersInClass(const at::Tensor& a, const at::Tensor& b) {
  return a.nan_to_num(1, 2, 3)
      .where(~a.isfinite(), 0)
      .ne(b.nan_to_num(1, 2, 3).where(~b.isfinite(), 0));
}

}  // namespace

bool HasRule(const Operator& callee) { return FindRule(callee.plain_name()) != nullptr; }

Estimate WithMoreError(const Operand& x, const at::Tensor& error) {
  Estimate estimate = x.estimate;
  const at::Tensor more = error.to(at::kDouble).expand(x.native.sizes()).contiguous();
  if (estimate.is_exact()) estimate.value = x.Value().clone(at::MemoryFormat::Contiguous);
  estimate.error = [x, more](Tier tier) { return (x.Error(tier) + more).contiguous(); };
  estimate.sum = nullptr;
  if (estimate.replay) {
    estimate.replay = [more, own = estimate.replay](int64_t i) {
      return own(i) + more.const_data_ptr<double>()[i];
    };
  }
  return estimate;
}

Estimate FreeWhere(const Call& call, const Estimate& estimate, const at::Tensor& is_free) {
  if (!is_free.any().item<bool>()) return estimate;
  return WithMoreError(
      {call.result(), estimate},
      is_free.new_zeros(is_free.sizes(), at::kDouble).masked_fill(is_free, HUGE_VAL));
}

Estimate EstimateAsDefined(const Call& call, const Operand& defined) {
  const at::Tensor& result = call.result();
  if (result.numel() == 0) return {};
  if (defined.native.sizes() != result.sizes() || defined.native.dtype() != result.dtype())
    return Unbounded(call);
  Estimate estimate = defined.estimate;
  if (estimate.is_exact() && defined.native.equal(result)) return {};
  if (estimate.is_exact()) estimate.value = defined.Value().clone(at::MemoryFormat::Contiguous);
  const at::Tensor value = estimate.value.view(result.sizes());
  if (!result.is_floating_point() || !DiffersInClass(value, result).any().item<bool>())
    return estimate;
  // At an infinity or a NaN, the op's formula and LibTorch's kernel may part even in fp64.
  return FreeWhere(call, estimate, DiffersInClass(value, call.Oracle()));
}

Estimate EstimateWithBound(const Call& as_stored, bool is_step) {
  const Rule* rule = FindRule(as_stored.name());
  if (as_stored.result().numel() == 0) return {};
  if (rule == nullptr || (as_stored.has_complex() && !as_stored.name().starts_with("aten._fft")))
    return Unbounded(as_stored);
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
  if (is_product && products > 0 && (!estimate.is_bounded || SaysNothing(estimate, is_step))) {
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
