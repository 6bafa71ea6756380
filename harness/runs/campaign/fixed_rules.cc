#include "harness/runs/campaign/fixed_rules.h"

#include <algorithm>
#include <cmath>

#include "harness/runs/campaign/trial.h"

namespace difftest::harness {
namespace {

struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

Tolerance ToleranceOf(size_t rule, DType dtype) {
  if (kFixedRules.at(rule) == "nnsmith") return {1e-2, 1e-3};
  if (dtype == DType::kF64) return {1e-7, 1e-7};
  if (dtype == DType::kF32) return {1.3e-6, 1e-5};
  if (IsHalf(dtype)) return {dtype == DType::kF16 ? 1e-3 : 1.6e-2, 1e-5};
  return {};
}

// Empty if it throws, which every rule notices.
std::optional<std::vector<Tensor>> ResultsOf(const Case& c, const Plan& plan,
                                             const Runnable& runnable) {
  const Running running(Side::kSubject);
  try {
    const std::optional<Outputs> outputs = SubjectFor(c, plan)->Run(JobOf(runnable), {}).outputs;
    return outputs ? std::optional(outputs->results) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

bool PassesFixedRule(size_t rule, const Tensor& x, const Tensor& expected) {
  if (x.dtype() != expected.dtype() || x.shape() != expected.shape()) return false;
  const auto [relative, absolute] = ToleranceOf(rule, x.dtype());
  if (absolute == 0) return x == expected;
  for (int64_t i = 0; i < x.size(); ++i) {
    const double a = x.At(i);
    const double b = expected.At(i);
    const bool is_close = std::isfinite(b) && std::abs(a - b) <= absolute + relative * std::abs(b);
    if (!is_close && a != b && !(std::isnan(a) && std::isnan(b))) return false;
  }
  return true;
}

std::array<bool, kFixedRules.size()> FixedRulesCatch(const Case& c, const Plan& plan) {
  const Runnable runnable = ToProgram(c);
  const auto faulty = ResultsOf(c, plan, runnable);
  const auto sound = ResultsOf(c, {}, runnable);
  const auto expected = faulty == sound ? std::nullopt : RunNatively(runnable);
  std::array<bool, kFixedRules.size()> caught = {};
  for (size_t rule = 0; expected && rule < caught.size(); ++rule) {
    const auto passes = [&](const std::optional<std::vector<Tensor>>& results) {
      return results &&
             std::ranges::equal(*results, *expected, [&](const Tensor& x, const Tensor& y) {
               return PassesFixedRule(rule, x, y);
             });
    };
    caught.at(rule) = passes(sound) && !passes(faulty);
  }
  return caught;
}

}  // namespace difftest::harness
