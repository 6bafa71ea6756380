#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "reference/bounds/call.h"
#include "reference/shadow/estimate.h"

// docs/design/judging.md derives each of these bounds.
namespace difftest::reference {

// Gives the oracle and the error of an op, whose operands may carry errors of their own.
using Rule = std::function<Estimate(const Call&)>;

// A family of rules, by ATen's name without "aten.". A name with no overload serves all overloads
// that have no entry of their own, and the in-place forms too.
using RuleTable = std::vector<std::pair<std::string, Rule>>;

RuleTable ExactRules();
RuleTable FourierRules();
RuleTable OrderRules();
RuleTable PointwiseRules();
RuleTable PoolRules();
RuleTable ProductRules();
RuleTable ReductionRules();
RuleTable ResamplingRules();
RuleTable ScatterRules();
RuleTable StaircaseRules();

Estimate BoundDivision(const Call& call);

// For a cast of operand 0 or 1 to or from an integer or a bool.
Estimate BoundIntegerCast(const Call& call, size_t source);

bool HasRule(const Operator& callee);

// Applies the op's rule. Without one, the estimate is not bounded.
Estimate EstimateWithBound(const Call& as_stored);

// The same for a call on exact operands, but never unbounded: an op without a rule may err several
// times as much as LibTorch does.
Estimate OwnEstimate(const Call& call);

// How a small change of an operand can change the result by much.
enum class Jump : uint8_t {
  kNone,
  kWhole,      // To the next whole number.
  kThreshold,  // As that of a comparison does.
  kRank,       // To the index of another element.
};
Jump JumpOf(const Call& call);

bool IsUnsortedTopK(const Call& call);

// What the indices of a call that ranks count along, in its first operand.
struct RankedAxis {
  int64_t length;
  int64_t step;     // From one element to the next, row-major.
  bool may_repeat;  // Several indices may name one element.
};
// Empty if the result is the ranked values.
std::optional<RankedAxis> RankedAxisOf(const Call& call);

// The estimate of an op, from the last step of its definition.
Estimate EstimateAsDefined(const Call& call, const Operand& defined);

// `error` broadcasts.
Estimate WithMoreError(const Operand& x, const at::Tensor& error);

// These rules serve in several families. `data` are the places of the operands that the result's
// elements come from.

// Each element of the result is one of theirs.
Rule Selection(const std::vector<size_t>& data);
// The result never falls as one of them rises, and is not rounded.
Rule Monotone(const std::vector<size_t>& data);
// Each element of the result is a product of at most `count` of theirs.
Estimate BoundProduct(const Call& call, const std::vector<size_t>& data, double count);

// Any value is right where `is_free` holds.
Estimate FreeWhere(const Call& call, const Estimate& estimate, const at::Tensor& is_free);

inline Estimate Unbounded(const Call& call) {
  return {.value = call.Oracle(), .is_bounded = false};
}

}  // namespace difftest::reference
