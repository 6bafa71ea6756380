#include "harness/runs/campaign/trial.h"

#include <algorithm>
#include <cctype>

#include "harness/base/supervisor.h"
#include "harness/engines/exposure.h"
#include "harness/engines/live.h"
#include "harness/explain/causes/diagnose.h"
#include "harness/judge/judge_job.h"
#include "harness/runs/campaign/bugs.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

class Trial {
 public:
  Trial(const Case& c, const Plan& plan)
      : case_(c), runnable_(ToProgram(c)), job_(JobOf(runnable_)), subject_(SubjectFor(c, plan)) {
    job_.profile = plan.profile;
  }

  Outcome Run(bool explains) {
    try {
      Judgement judgement = Judge({});
      outcome_.verdict = WorstOf(judgement.ops, judgement.decides_outputs());
      if (Fails(outcome_.verdict)) Blame(judgement, explains);
      NoteDoubts(judgement.ops);
      NoteConclusiveSteps(judgement.ops);
    } catch (const UnsupportedError& error) {
      outcome_.verdict = Verdict::kUnsupported;
      if (error.op() != nullptr)
        outcome_.doubts.emplace_back(error.op()->name, Verdict::kUnsupported);
    } catch (const Timeout& error) {
      AfterThrow(error.what());
      if (outcome_.failure) outcome_.failure->is_over_limit = true;
    } catch (const std::exception& error) {
      ThrowIfShortage(error);
      AfterThrow(error.what());
    }
    return std::move(outcome_);
  }

 private:
  Judgement Judge(const std::set<std::string>& without_passes) {
    subject_has_run_ = false;
    const Observations observations = [&] {
      const Running running(Side::kSubject);
      return Observe(*subject_, job_, without_passes);
    }();
    subject_has_run_ = true;
    if (without_passes.empty()) {
      outcome_.reached = observations.reached;
      observations_ = observations;
    }
    const Running running(Side::kReference);
    return JudgeJob(job_, observations);
  }

  void AfterThrow(const std::string& message) {
    const bool must_raise = std::ranges::count(case_.steps, "prim.RaiseException", &Step::op) > 0;
    const bool is_valid = RunNatively(runnable_).has_value();
    if (must_raise) {
      outcome_.verdict = subject_has_run_ ? Verdict::kDiverge : Verdict::kAgree;
      NoteConclusiveSteps({});
      if (subject_has_run_)
        outcome_.failure = {.step = 0, .op = case_.steps[0].op, .cause = "it raised nothing"};
    } else if (is_valid) {
      outcome_.verdict = subject_has_run_ ? Verdict::kInconclusive : Verdict::kCrash;
      outcome_.failure = {Symptom::kCrash,
                          subject_has_run_ ? Side::kReference : Side::kSubject,
                          {},
                          "",
                          message.substr(message.starts_with("case:") ? message.find(' ') + 1 : 0)};
    } else {
      outcome_.is_invalid = true;
      outcome_.doubts.emplace_back(case_.steps.back().op, Verdict::kInconclusive);
    }
  }

  void NoteDoubts(const std::vector<OpResult>& ops) {
    for (const OpResult& row : ops) {
      if (row.verdict == Verdict::kReferenceWrong && outcome_.verdict == Verdict::kAgree)
        outcome_.verdict = row.verdict;
      if (row.region.empty() &&
          (row.verdict == Verdict::kReferenceWrong || row.verdict == Verdict::kUnsupported ||
           (row.verdict == Verdict::kInconclusive && row.evidence)))
        outcome_.doubts.emplace_back(row.op, row.verdict);
    }
  }

  // A step that gives no tensor has no row, and shares the case's verdict.
  void NoteConclusiveSteps(const std::vector<OpResult>& ops) {
    std::set<size_t> with_rows;
    for (const OpResult& row : ops) {
      if (row.line < 1) continue;
      with_rows.insert(row.line - 1);
      if (Passes(row.verdict) || Fails(row.verdict)) outcome_.conclusive.insert(row.line - 1);
    }
    for (size_t step = 0; step < case_.steps.size() && Passes(outcome_.verdict); ++step) {
      if (!with_rows.contains(step)) outcome_.conclusive.insert(step);
    }
  }

  // An output that is wrong though its ops were right is the fault of the last that wrote it.
  size_t StepOf(const OpResult& row) const {
    if (row.line > 0) return row.line - 1;
    const Function& function = *job_.function;
    for (const Op& op : function.body.ops) {
      const auto is_it = [&](ValueId id) { return function.values[id].key == row.value; };
      if (std::ranges::any_of(op.results, is_it)) return op.location.line - 1;
    }
    size_t step = case_.steps.size() - 1;
    while (step > 0 && !case_.steps[step].writes_in_place()) --step;
    return step;
  }

  // A region hides its culprit. With every pass off that is the op that still fails; and if none
  // does, a pass is at fault, and it is charged to the product that the rest was fused into.
  size_t Culprit(const std::vector<OpResult>& ops, const OpResult& failed) {
    std::vector<size_t> members;
    for (const OpResult& row : ops) {
      if (row.region == failed.value && !row.is_view) members.push_back(StepOf(row));
    }
    const std::vector<std::string> passes = subject_->Passes();
    if (members.empty() || passes.empty()) return StepOf(failed);
    members.push_back(StepOf(failed));
    std::vector<OpResult> unfused;
    try {
      unfused = Judge({passes.begin(), passes.end()}).ops;
    } catch (const std::exception&) {
      return StepOf(failed);  // That is another bug, which a case with the passes off will show.
    }
    for (const OpResult& row : unfused) {
      if (Fails(row.verdict) && std::ranges::count(members, StepOf(row)) > 0) return StepOf(row);
    }
    const auto product = std::ranges::find_if(members, [&](size_t step) {
      return HasTrait(case_.steps[step].op, reference::Trait::kProduct);
    });
    return product != members.end() ? *product : members.back();
  }

  void Blame(Judgement& judgement, bool explains) {
    if (explains) Diagnose(job_, observations_, subject_.get(), judgement);
    const OpResult& row = *std::ranges::find_if(judgement.ops, Fails, &OpResult::verdict);
    const size_t step = Culprit(judgement.ops, row);
    outcome_.failure = {row.symptom, Side::kSubject, step, case_.steps[step].op, row.cause};
    outcome_.failure->row = row;
    const auto member = std::ranges::find(judgement.ops, row.value, &OpResult::region);
    if (!subject_->is_ours() && member != judgement.ops.end())
      outcome_.failure->fused_with = member->op;
  }

  const Case& case_;
  Runnable runnable_;
  reference::Job job_;
  std::unique_ptr<Subject> subject_;
  bool subject_has_run_ = false;
  Observations observations_;  // With every pass on.
  Outcome outcome_;
};

}  // namespace

bool Failure::IsLike(const Failure& other) const {
  // An engine's message tells its errors apart, but for the numbers and shapes in it.
  const auto gist = [](const std::string& text) {
    return text.starts_with("it failed") ? GistOf(text) : "";
  };
  return symptom == other.symptom && side == other.side && op == other.op &&
         is_over_limit == other.is_over_limit &&
         (symptom != Symptom::kCrash || gist(cause) == gist(other.cause));
}

Outcome Try(const Case& c, const Plan& plan, bool explains) { return Trial(c, plan).Run(explains); }

void TryReferenceAlone(const Case& c) {
  const Running running(Side::kReference);
  const Runnable runnable = ToProgram(c);
  if (const auto results = RunNatively(runnable))
    JudgeJob(JobOf(runnable), {{}, Outputs{*results}});
}

std::unique_ptr<Subject> SubjectFor(const Case& c, const Plan& plan) {
  return MakeLiveSubject(plan.subject, c.settings);
}

}  // namespace difftest::harness
