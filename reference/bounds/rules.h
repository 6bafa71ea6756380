#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "reference/bounds/call.h"
#include "reference/shadow/estimate.h"

// docs/judging.md derives each of these bounds.
namespace difftest::reference {

// Gives the oracle and the error of an op, whose operands may carry errors of their own.
using Rule = std::function<Estimate(const Call&)>;

// A family of rules, by ATen's name without "aten.". A name with no overload serves all overloads
// that have no entry of their own, and the in-place forms too.
using RuleTable = std::vector<std::pair<std::string, Rule>>;

RuleTable ExactRules();
RuleTable PointwiseRules();
RuleTable ProductRules();
RuleTable ReductionRules();

// For a cast of operand 0 or 1 to or from an integer or a bool.
Estimate BoundIntegerCast(const Call& call, size_t source);

// False for an op such as zeros_like, whose operands give it only a shape or a dtype.
bool ReadsElements(const Operator& callee);

// Applies the op's rule. Without one, the estimate is not bounded.
Estimate EstimateWithBound(const Call& as_stored);

inline Estimate Unbounded(const Call& call) {
  return {.value = call.Oracle(), .is_bounded = false};
}

}  // namespace difftest::reference
