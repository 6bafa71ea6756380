#include "harness/runs/campaign/case_runner.h"

#include "fuzz/shrink.h"
#include "harness/base/text.h"
#include "harness/engines/live.h"
#include "harness/explain/causes/diagnose.h"
#include "harness/explain/scripts/scripts.h"
#include "harness/inputs/recording.h"
#include "harness/runs/campaign/finding.h"

namespace difftest::harness {
namespace {

// Cases only get smaller while they shrink, so one that takes this share of the limit has hung.
constexpr double kShrinkingShare = 0.1;

// A small case has few elements to tell guesses apart by, and no borders or lanes left.
void Inherit(Diagnosis earlier, OpResult& row) {
  if (!row.detail) return;
  Diagnosis& own = row.detail->diagnosis;
  if (!earlier.explanation && (own.explanation || earlier.patterns.empty())) return;
  for (Note& pattern : earlier.patterns) {
    if (std::ranges::count(own.patterns, pattern.text, &Note::text) == 0)
      pattern.text.insert(0, "before shrinking, ");
  }
  std::vector<std::string> clauses = Clauses(earlier);
  const std::vector<std::string> old = Split(row.cause, ';');
  for (size_t i = Clauses(own).size(); i < old.size(); ++i)
    clauses.push_back(old[i].substr(i == 0 ? 0 : 1));
  row.cause = Join(clauses, "; ");
  own.explanation = earlier.explanation;
  own.patterns = earlier.patterns;
}

}  // namespace

std::optional<std::vector<Tensor>> CaseRunner::Run(const Runnable& runnable) {
  std::optional<std::vector<Tensor>> results;
  if (crashes_->Guard([&] { results = RunNatively(runnable); }) && !killer_)
    killer_ = *runnable.source;
  return results;
}

Outcome CaseRunner::Try(const Case& c, bool explains) {
  Outcome outcome;
  const std::optional<Death> death =
      crashes_->Guard([&] { outcome = harness::Try(c, *plan_, explains); });
  if (!death) return outcome;
  // A subject that spoils the heap often dies only once the reference runs.
  const bool may_be_late = death->side == Side::kReference && !death->is_over_limit;
  const bool is_late = may_be_late && !crashes_->Guard([&] { TryReferenceAlone(c); });
  const Side side = is_late ? Side::kSubject : death->side;
  return {.verdict = side == Side::kSubject ? Verdict::kCrash : Verdict::kInconclusive,
          .failure = Failure{.symptom = Symptom::kCrash,
                             .side = side,
                             .cause = death->cause.data(),
                             .is_over_limit = death->is_over_limit}};
}

bool CaseRunner::FailsAlike(const Case& c, Failure& failure, bool explains) {
  const std::optional<Failure> other = Try(c, explains).failure;
  if (!other || !other->IsLike(failure)) return false;
  failure = *other;
  return true;
}

FailingCase CaseRunner::Shrink(const FailingCase& first, std::chrono::milliseconds allowed,
                               const std::function<bool()>& is_interrupted) {
  FailingCase last = first;
  const Running hurried(Side::kHarness, kShrinkingShare);
  last.c = fuzz::Minimize(
      first.c, runner_, [&](const Case& c) { return FailsAlike(c, last.failure, false); },
      [&] { return crashes_->MustStop(is_interrupted(), allowed); });
  return last;
}

void CaseRunner::Explain(FailingCase& last, const FailingCase* first) {
  if (last.failure.symptom == Symptom::kCrash) return;
  FailsAlike(last.c, last.failure, true);
  if (first == nullptr) return;
  Failure earlier = first->failure;
  FailsAlike(first->c, earlier, true);
  if (last.failure.row && earlier.row && earlier.row->detail) {
    Inherit(earlier.row->detail->diagnosis, *last.failure.row);
    last.failure.cause = last.failure.row->cause;
  }
}

void Attach(const FailingCase& failing, const Plan& plan, Finding& finding) {
  auto [c, failure] = failing;
  // A case folder can name only our engine's passes.
  if (!IsOurs(plan.subject)) c.settings.disabled_passes.clear();
  finding.cause = failure.cause;
  finding.row = failure.row;
  finding.ops = std::ssize(c.steps);
  finding.elements = c.elements();
  const std::string shows =
      Format("{} on {}: {}", finding.op,
             failure.side == Side::kSubject ? finding.subject : "LibTorch", failure.cause);
  CaseFailure record = {finding.op, std::string(Name(finding.kind)), ExplanationOf(failure.row)};
  if (failure.row && failure.symptom == Symptom::kValues) record.size = ErrorSize(failure.row);
  finding.files = FilesOf(c, shows, record, plan.given_profile);
  // To write the script, LibTorch has to run the case.
  if (failure.side != Side::kSubject) return;
  if (c.is_onnx()) return finding.files.merge(OnnxFilesOf(c, failure.row, shows, plan.subject));
  if (const std::optional<std::string> script = ScriptOf(c, failure.row, shows))
    finding.files[kScriptFile] = *script;
  if (IsDump(plan.subject) || IsRecorded(plan.subject)) return;
  const Runnable runnable = ToProgram(c);
  finding.files.merge(SubjectFor(c, plan)->FilesFor(JobOf(runnable)));
}

}  // namespace difftest::harness
