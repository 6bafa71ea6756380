#include "harness/engines/stand_ins.h"

#include "harness/base/supervisor.h"
#include "harness/judge/judge_job.h"
#include "reference/traits.h"

namespace difftest::harness {

bool StandIns::IsNeeded(const Op& op) const {
  return op.kind == OpKind::kOperator &&
         (!reference::Supports(op.name) || HasTrait(op.name, reference::Trait::kRandom) ||
          declined_.contains(op.name));
}

// Our engine takes its random numbers from the reference.
bool StandIns::CanPass(const Function& function, const Op& op) const {
  if (IsNeeded(op) && !subject_->is_ours()) return subject_->Shows(*program_, function, op);
  return WhyUnsupported(op, subject_->Accepts(function, op)).empty();
}

NamedTensors StandIns::For(const reference::Job& job) const {
  std::set<std::string> keys;
  ForEachReachableOp(*job.program, *job.function, [&](const Function& function, const Op& op) {
    if (subject_->is_ours() || !IsNeeded(op)) return;
    if (subject_->Shows(*job.program, function, op)) {
      for (const ValueId id : op.results) keys.insert(function.values[id].key);
    } else if (HasTrait(op.name, reference::Trait::kRandom)) {
      throw UnsupportedError(kUnseenDraw, &op);
    }
  });
  const Running running(Side::kSubject);
  return keys.empty() ? NamedTensors() : subject_->StandInsFor(job, keys);
}

bool StandIns::Learn(const reference::Job& job, const UnsupportedError& error) {
  const Op* op = error.op();
  return op != nullptr && !IsNeeded(*op) && subject_->Shows(*job.program, *job.function, *op) &&
         declined_.insert(op->name).second;
}

}  // namespace difftest::harness
