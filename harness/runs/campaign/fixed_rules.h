#pragma once

#include <array>

#include "ir/case/case.h"

// Other tools' rules, with one rtol and atol for the outputs, for `difftest faults` to show beside
// ours.
namespace difftest::harness {

struct Plan;

inline constexpr std::array<std::string_view, 2> kFixedRules = {"assert_close", "nnsmith"};

// Whether each rule refuses the subject's outputs and accepts the unmodified engine's. A rule that
// refuses both has raised a false alarm, and has caught nothing.
std::array<bool, kFixedRules.size()> FixedRulesCatch(const Case& c, const Plan& plan);

// |x − expected| ≤ atol + rtol·|expected| at that rule's tolerances for the dtype. NaN equals NaN.
bool PassesFixedRule(size_t rule, const Tensor& x, const Tensor& expected);

}  // namespace difftest::harness
