#include "reference/bounds/rules.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ir/op_name.h"
#include "reference/bounds/float8.h"
#include "reference/bounds/powers_of_two.h"
#include "reference/bounds/storage.h"
#include "reference/bounds/sum.h"
#include "reference/bounds/trades.h"

namespace difftest::reference {
namespace {

// Carried through one product after another, a bound soon exceeds this share of the values. It is
// then no longer worth what it costs.
constexpr double kWidestUsefulBound = 0.1;

// Errors are computed when they are needed, through all the ops before. Past this many, they are
// settled at their worst case, so that a long region costs no more per op than a short one.
constexpr int kMostSteps = 24;

const Rule* FindRule(const std::string& name) {
  static const auto kRules = [] {
    std::unordered_map<std::string, Rule> all;
    for (const auto family :
         {ExactRules, FourierRules, OrderRules, PointwiseRules, PoolRules, ProductRules,
          ReductionRules, ResamplingRules, ScatterRules, StaircaseRules}) {
      for (auto& [short_name, rule] : family()) all.emplace("aten." + short_name, std::move(rule));
    }
    return all;
  }();
  static const Rule kExact = [](const Call&) { return Estimate(); };
  if (HasTrait(name, Trait::kFills)) return &kExact;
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
  const at::Tensor error = estimate.error(Tier::kTypical);
  const auto total = [](const at::Tensor& x) { return x.nan_to_num(0, 0, 0).abs().sum(); };
  return (total(error) > kWidestUsefulBound * total(estimate.value)).item<bool>() ||
         2 * error.isinf().sum().item<int64_t>() > error.numel();
}

const Rule* RuleFor(const Call& call) {
  return call.has_complex() && !call.name().starts_with("aten._fft") ? nullptr
                                                                     : FindRule(call.name());
}

// The most products in series behind any operand.
int ProductsBehind(const Call& call) {
  int products = 0;
  for (size_t i = 0; i < call.size(); ++i) {
    for (const Operand& x : call.All(i)) products = std::max(products, x.estimate.products);
  }
  return products;
}

// The ops that the operands' errors go through each time they are asked for.
int StepsBehind(const Call& call) {
  int steps = 0;
  for (size_t i = 0; i < call.size(); ++i) {
    for (const Operand& x : call.All(i)) steps += x.has_error() ? x.estimate.steps : 0;
  }
  return steps;
}

// Integers and codes that no rounding can tip are exact. LibTorch's own may still be off, if it has
// left the bound of a float before them, and then the oracle has to stay.
bool AreExactCodes(const Estimate& estimate, const at::Tensor& native) {
  const bool is_float8 = c10::isFloat8Type(native.scalar_type());
  if ((native.is_floating_point() && !is_float8) || estimate.error(Tier::kWorst).any().item<bool>())
    return false;
  const at::Tensor value = estimate.value.reshape(native.sizes());
  return is_float8 ? value.allclose(native.to(at::kDouble), 0, 0, true) : value.equal(native);
}

Estimate InDType(const Call& call, const Estimate& estimate) {
  return MakesCodes(call) ? AsCodes(call, estimate) : estimate;
}

// Makes its error cheap to ask for again, and to copy into the next op's.
Estimate Settled(Estimate estimate) {
  if (estimate.steps > kMostSteps) {
    estimate = {.value = estimate.value,
                .error = Fixed(estimate.error(Tier::kWorst)),
                .products = estimate.products,
                .is_unrounded = estimate.is_unrounded};
  }
  Share(estimate.error);
  Share(estimate.replay);
  return estimate;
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
  if (!estimate.is_bounded) return estimate;
  const at::Tensor more = error.to(at::kDouble).expand(x.native.sizes()).contiguous();
  estimate.value = estimate.is_exact() ? x.Value().clone(at::MemoryFormat::Contiguous) : x.Value();
  estimate.error = [x, more](Tier tier) { return (x.Error(tier) + more).contiguous(); };
  estimate.sum = nullptr;
  estimate.exact_powers.reset();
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
  estimate.value =
      estimate.is_exact() ? defined.Value().clone(at::MemoryFormat::Contiguous) : defined.Value();
  const at::Tensor value = estimate.value.view(result.sizes());
  if (!result.is_floating_point() || !DiffersInClass(value, result).any().item<bool>())
    return estimate;
  // At an infinity or a NaN, the op's formula and LibTorch's kernel may part even in fp64.
  return FreeWhere(call, estimate, DiffersInClass(value, call.Oracle()));
}

Estimate EstimateWithBound(const Call& as_stored) {
  const Rule* rule = RuleFor(as_stored);
  if (as_stored.result().numel() == 0) return {};
  const bool is_behind_unbounded = as_stored.Any([](const Operand& x) {
    return !x.estimate.is_bounded;
  }) && ReadsElements(as_stored.name());
  if (rule == nullptr || is_behind_unbounded) return InDType(as_stored, Unbounded(as_stored));

  // An engine may have rounded or flushed the operands on their way, which the rule takes as error.
  const Call call =
      WithRegroupedOperands(WithFlushedOperands(WithStorageRounding(WithExactPowers(as_stored))));
  Estimate estimate = (*rule)(call);
  if (estimate.is_exact()) return estimate;
  if (!estimate.is_bounded) return InDType(call, estimate);
  AllowStoredSums(call, estimate);
  AllowApproximation(call, estimate);
  NoteExactPowers(call, estimate);
  AllowHalfFolding(call, estimate);
  AllowNarrowParts(call, estimate);
  NoteAddends(call, estimate);

  // A product computes its operands' errors at once. Other ops leave them until they are needed.
  const bool is_product = estimate.products > 0;
  const int products_behind = ProductsBehind(call);
  if (is_product && products_behind > 0 && SaysNothing(estimate))
    return InDType(call, {.value = estimate.value, .is_bounded = false});
  estimate = InDType(call, estimate);
  estimate.products = products_behind + (is_product ? 1 : 0);
  if (!is_product) estimate.steps += StepsBehind(call);
  if (!estimate.error) return estimate;
  return AreExactCodes(estimate, call.result()) ? Estimate() : Settled(std::move(estimate));
}

Estimate OwnEstimate(const Call& call) {
  const Rule* rule = RuleFor(call);
  Estimate estimate = rule != nullptr ? (*rule)(WithFlushedOperands(call)) : Unbounded(call);
  if (estimate.is_bounded) {
    AllowStoredSums(call, estimate);
    AllowApproximation(call, estimate);
    NoteExactPowers(call, estimate);
    return estimate;
  }
  constexpr double kMargin = 4;
  Call::Replacements natives;
  for (size_t i = 0; i < call.size(); ++i) {
    if (!call.All(i).empty())
      natives[i] = call.Mapped(i, [](const Operand& x) { return x.native; });
  }
  const at::Tensor value = estimate.value.to(at::kDouble);
  // The rounding of the store is allowed for apart from this.
  const at::Tensor stored = value.to(call.result().scalar_type()).to(at::kDouble);
  const at::Tensor off = (call.Run(natives).to(at::kDouble) - stored).abs().nan_to_num(0, 0);
  const at::Tensor error =
      off.maximum(off.square().mean().sqrt()) + call.unit() * value.abs().nan_to_num(0, 0);
  return {.value = estimate.value, .error = Fixed(kMargin * error)};
}

Jump JumpOf(const Call& call) {
  if (!call.result().is_floating_point()) {
    if (call.Is(Trait::kRanks)) return Jump::kRank;
    return call.result().scalar_type() == at::kBool ? Jump::kThreshold : Jump::kWhole;
  }
  if (call.Is(Trait::kRoundsToWhole)) return Jump::kWhole;
  const bool is_plain_division = StemOf(call.name()) == "div" && !call.Has("rounding_mode");
  return call.Is(Trait::kStaircase) && !is_plain_division ? Jump::kThreshold : Jump::kNone;
}

}  // namespace difftest::reference
