#include "harness/explain/causes/passes.h"

#include <algorithm>
#include <ranges>

#include "harness/base/supervisor.h"
#include "harness/engines/exposure.h"
#include "harness/judge/judge_job.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {

const OpResult* PassBlame::Culprit(const std::set<std::string>& keys,
                                   const std::set<std::string>& without) {
  if (!judged_.contains(without)) {
    const Observations observations = [&] {
      const Running running(Side::kSubject);
      return Observe(*subject_, *job_, without, Holding::kLiveValues);
    }();
    const Running running(Side::kReference);
    judged_[without] = JudgeJob(*job_, observations).ops;
  }
  const std::vector<OpResult>& ops = judged_.at(without);
  const auto found = std::ranges::find_if(
      ops, [&](const OpResult& row) { return Fails(row.verdict) && keys.contains(row.value); });
  return found == ops.end() ? nullptr : &*found;
}

bool PassBlame::IsCuredWithout(const std::string& pass, const std::set<std::string>& region,
                               const std::string& key) {
  try {
    if (Culprit(region, {pass}) != nullptr) return false;
  } catch (const std::exception&) {
    return false;  // That is another bug, which the pass has hidden.
  }
  const std::vector<OpResult>& rerun = judged_.at({pass});
  const auto same = std::ranges::find(rerun, key, &OpResult::value);
  return same == rerun.end() || Passes(same->verdict);
}

const OpResult& PassBlame::Narrow(const std::vector<OpResult>& ops, OpResult& row) {
  const auto passes = subject_ != nullptr ? subject_->Passes() : std::vector<std::string>();
  std::set<std::string> region = {row.value};
  // What a pass does wrong is charged to the product that the rest was fused into.
  const OpResult* product = &row;
  for (const OpResult& member : ops) {
    if (member.region != row.value || member.is_view) continue;
    region.insert(member.value);
    if (HasTrait(member.op, reference::Trait::kProduct)) product = &member;
  }
  // With no ratio, it is not the bound that it failed, and a rerun would not show it.
  if (passes.empty() || !row.ratio) return *product;
  std::string trouble;
  try {
    if (const OpResult* culprit = Culprit(region, {passes.begin(), passes.end()})) {
      if (region.size() > 1) {
        row.cause += Format("; with every pass off, the op that diverges is {} ({}, line {})",
                            culprit->value, culprit->op, culprit->line);
      }
      return *culprit;
    }
  } catch (const std::exception& error) {
    trouble = error.what();  // It may still run with just one of them off.
  }
  try {
    if (Culprit(region, {}) == nullptr) {
      row.cause += "; it did not diverge when it was run again";
      return *product;
    }
    // A later pass builds on earlier ones, so switching off any of those may hide its fault too.
    for (const std::string& pass : passes | std::views::reverse) {
      if (!IsCuredWithout(pass, region, row.value)) continue;
      row.cause += Format("; it agrees with --disable-pass {}", pass);
      row.detail.emplace().diagnosis.pass = pass;
      return *product;
    }
  } catch (const std::exception& error) {
    trouble = error.what();
  }
  row.cause += trouble.empty()
                   ? "; it agrees with --disable-pass all, but no single pass is to blame"
                   : "; a rerun with passes off failed: " + trouble;
  return *product;
}

}  // namespace difftest::harness
