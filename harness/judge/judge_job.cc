#include "harness/judge/judge_job.h"

#include <algorithm>

#include "harness/judge/ggml_kernels.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using reference::Site;

class JobJudge {
 public:
  JobJudge(const reference::Job& job, const Observations& observations)
      : job_(job),
        observations_(observations),
        judge_(job.profile, job.function->name, job.function->location.line) {}

  Judgement Run() {
    Outputs results;
    try {
      results = judge_.reference().Run(job_, [&](const Site& site) { Visit(site); });
      CheckForExtraOutputs(results.results.size());
    } catch (const InputError& error) {
      // A wrong value that was adopted, such as an index, can make a valid program fail.
      if (std::ranges::none_of(judge_.rows(), Fails, &OpResult::verdict)) throw;
      AddReturnRow().cause = Format("the reference could not go on: {}", error.what());
    }
    AddLackingOps();
    Judgement judgement = judge_.Finish();
    judgement.results = std::move(results);
    judgement.used_keys = std::move(used_keys_);
    AddUntouchedRun(judgement);
    return judgement;
  }

 private:
  void Visit(const Site& site) {
    judge_.Add(site);
    const auto said = [&](const std::map<std::string, std::string>& texts) {
      return texts.contains(site.key) ? texts.at(site.key) : "";
    };
    Caveats caveats = {site.is_output() ? "" : said(observations_.stand_ins),
                       said(observations_.unsteady), observations_.remark};
    if (!site.stand_in.empty())
      caveats.stand_in = site.stand_in + "; the subject's value stands in";
    if (site.is_output()) {
      // A dump has a result under its op's key, which has been taken.
      const bool was_shown = site.kind == Site::Kind::kResult && used_keys_.contains(site.key);
      judge_.ObserveOutput(site, OutputAt(site), was_shown, caveats);
    } else if (const std::optional<Tensor> observed = Take(site.key)) {
      judge_.Observe(site, *observed, caveats);
    } else if (!caveats.stand_in.empty()) {
      judge_.LeaveOut(site, caveats.stand_in);
    }
  }

  std::optional<Tensor> Take(const std::string& key) {
    const std::optional<Tensor> value = observations_.Take(key);
    return value && used_keys_.insert(key).second ? value : std::nullopt;
  }

  std::optional<Tensor> OutputAt(const Site& site) {
    const Outputs* outputs = observations_.FindOutputs();
    if (outputs == nullptr) return Take(site.key);
    if (site.kind == Site::Kind::kResult)
      return site.index < outputs->results.size() ? outputs->results[site.index]
                                                  : Tensor(DType::kBool, {0});
    const auto mutated = outputs->mutated_inputs.find(site.index);
    return mutated != outputs->mutated_inputs.end() ? mutated->second : job_.inputs[site.index];
  }

  OpResult& AddReturnRow() {
    return judge_.AddRow("return", "return", job_.function->location.line);
  }

  void CheckForExtraOutputs(size_t count) {
    const Outputs* outputs = observations_.FindOutputs();
    if (outputs == nullptr || outputs->results.size() <= count) return;
    OpResult& row = AddReturnRow();
    row.verdict = Verdict::kDiverge;
    row.cause = Format("it gives {} results, and should give {}", outputs->results.size(), count);
  }

  void AddLackingOps() {
    if (observations_.lacking.empty()) return;
    ForEachReachableOp(*job_.program, *job_.function, [&](const Function& function, const Op& op) {
      if (!observations_.lacking.contains(&op)) return;
      OpResult& row = judge_.AddRow(op.results.empty() ? "" : function.values[op.results[0]].key,
                                    op.name, op.location.line);
      row.verdict = Verdict::kUnsupported;
      row.cause = observations_.lacking.at(&op);
    });
  }

  void AddUntouchedRun(Judgement& judgement) const {
    if (!observations_.untouched || !observations_.untouched->row) return;
    judgement.ops.push_back(*observations_.untouched->row);
    for (const std::string& key : observations_.untouched->undecided_outputs) {
      if (std::ranges::count(judgement.undecided_outputs, key) == 0)
        judgement.undecided_outputs.push_back(key);
    }
  }

  const reference::Job& job_;
  const Observations& observations_;
  Judge judge_;
  std::set<std::string> used_keys_;
};

// The observed values that leave an output undecided, if nothing else is wrong.
std::set<std::string> DoubtsOf(const Judgement& judgement) {
  std::set<std::string> doubts;
  for (const OpResult& row : judgement.ops) {
    if (Fails(row.verdict) || row.verdict == Verdict::kUnsupported) return {};
    if (row.verdict == Verdict::kInconclusive && judgement.used_keys.contains(row.value))
      doubts.insert(row.value);
  }
  const auto is_doubted = [&](const Port& output) { return doubts.contains(output.value); };
  if (judgement.undecided_outputs.empty() || std::ranges::any_of(judgement.outputs, is_doubted))
    return {};
  return doubts;
}

}  // namespace

Judgement JudgeJob(const reference::Job& job, const Observations& observations) {
  if (!job.profile.has_ggml_kernels) return JobJudge(job, observations).Run();
  return JudgeByAnyKernel(job.profile, [&](const reference::Profile& profile) {
    reference::Job by_kernel = job;
    by_kernel.profile = profile;
    return JobJudge(by_kernel, observations.Again()).Run();
  });
}

// A value such as the mean of a centered row is all rounding, so nothing decides it. What it adds
// to the next value can be decided, as it would be had it not been handed over.
Judgement JudgePastDoubts(const reference::Job& job, const Observations& observations) {
  constexpr int kMostRounds = 3;  // As of a sum, its mean, and a cast of that.
  Judgement judgement = JudgeJob(job, observations);
  std::set<std::string> withheld;
  std::set<std::string> doubts = DoubtsOf(judgement);
  for (int round = 0; round < kMostRounds && !doubts.empty(); ++round) {
    Observations fewer = observations.Again();
    withheld.merge(doubts);
    fewer.withheld = withheld;
    Judgement next = JudgeJob(job, fewer);
    doubts = DoubtsOf(next);
    if (!next.undecided_outputs.empty() || next.missing_outputs != judgement.missing_outputs)
      continue;
    next.used_keys.merge(withheld);
    judgement = std::move(next);
  }
  return judgement;
}

}  // namespace difftest::harness
