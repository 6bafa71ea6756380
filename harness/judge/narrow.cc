#include "harness/judge/narrow.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "harness/isolation.h"
#include "harness/judge/judge.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Judges the subject without some passes, once for each set of them.
class Reruns {
 public:
  Reruns(const reference::Job& job, Subject& subject) : job_(&job), subject_(&subject) {}

  // The first op among `keys` that diverges without those passes; null if none does.
  const OpResult* Culprit(const std::set<std::string>& keys, const std::set<std::string>& without) {
    if (!judged_.contains(without)) {
      const Observations observations = [&] {
        const Running running(Side::kSubject);
        return subject_->Run(*job_, without);
      }();
      judged_[without] = Judge(*job_, observations).ops;
    }
    const std::vector<OpResult>& ops = judged_.at(without);
    const auto found = std::ranges::find_if(
        ops, [&](const OpResult& row) { return Fails(row.verdict) && keys.contains(row.value); });
    return found == ops.end() ? nullptr : &*found;
  }

 private:
  const reference::Job* job_;
  Subject* subject_;
  std::map<std::set<std::string>, std::vector<OpResult>> judged_;
};

std::string Explain(const std::set<std::string>& region, const std::vector<std::string>& passes,
                    Reruns& reruns) {
  if (const OpResult* culprit = reruns.Culprit(region, {passes.begin(), passes.end()})) {
    return Format("with every pass off, the op that diverges is {} ({}, line {})", culprit->value,
                  culprit->op, culprit->line);
  }
  // A later pass builds on earlier ones, so switching off any of those may hide its fault too.
  for (const std::string& pass : passes | std::views::reverse) {
    if (reruns.Culprit(region, {pass}) == nullptr)
      return Format("it agrees with --disable-pass {}", pass);
  }
  return "it agrees with --disable-pass all, but no single pass is to blame";
}

}  // namespace

void NarrowRegions(const reference::Job& job, Subject& subject, std::vector<OpResult>& ops) {
  const std::vector<std::string> passes = subject.Passes();
  if (passes.empty()) return;
  Reruns reruns(job, subject);
  for (OpResult& row : ops) {
    if (row.verdict != Verdict::kDiverge) continue;
    std::set<std::string> region = {row.value};
    for (const OpResult& member : ops) {
      if (member.region == row.value && !member.is_view) region.insert(member.value);
    }
    if (region.size() == 1) continue;
    try {
      row.cause += "; " + Explain(region, passes, reruns);
    } catch (const std::exception& error) {
      row.cause += Format("; a rerun with passes off failed: {}", error.what());
    }
  }
}

}  // namespace difftest::harness
