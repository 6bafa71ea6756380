#include "harness/engines/onnx/excuse.h"

#include <algorithm>

#include "harness/base/supervisor.h"
#include "harness/engines/exposure.h"
#include "harness/judge/judge_job.h"
#include "ir/onnx/reader.h"

namespace difftest::harness {
namespace {

std::vector<OpResult> RowsOf(const reference::Job& job, const Observations& observations) {
  const Running running(Side::kReference);
  return JudgeJob(job, observations).ops;
}

// A result that is wrong only now and then would be right in the runs that follow.
bool Repeats(OnnxSubject& engine, const reference::Job& job, const FlatProgram& flat,
             const Refs& exposed, const Observations& seen) {
  const auto gives = [](const Observations& run, const Outputs* outputs) {
    return run.outputs && outputs != nullptr && run.outputs->results == outputs->results &&
           run.outputs->mutated_inputs == outputs->mutated_inputs;
  };
  const Observations again = engine.RunShowing(job, flat, exposed, {});
  const auto is_same = [&](const auto& entry) { return again.Take(entry.first) == entry.second; };
  return gives(again, seen.FindOutputs()) && std::ranges::all_of(seen.values, is_same) &&
         (exposed.empty() ||
          gives(engine.RunShowing(job, flat, {}, {}), seen.FindShippedOutputs()));
}

bool IsRightOnTranslation(OnnxSubject& engine, const reference::Job& job, const FlatProgram& flat) {
  const Program program = onnx::Read(engine.TranslationOf(flat), "");
  reference::Job translated = {&program, program.functions.data(), {}, {}};
  translated.profile = job.profile;
  for (const Weight& weight : program.weights) translated.weights.push_back(weight.data);
  for (const Variable& x : flat.c.variables) {
    if (x.source == Variable::Source::kInput) translated.inputs.push_back(x.contents);
  }
  const std::vector<OpResult> rows = RowsOf(translated, Observe(engine, translated));
  return std::ranges::none_of(rows, [](const OpResult& row) {
    return Fails(row.verdict) || row.verdict == Verdict::kUnsupported;
  });
}

}  // namespace

void ExcuseTranslation(OnnxSubject& engine, const reference::Job& job, const FlatProgram& flat,
                       const Refs& exposed, Observations& observations) {
  if (!job.profile.stores_steps || flat.c.is_onnx() || !observations.unsteady.empty()) return;
  try {
    std::vector<OpResult> rows = RowsOf(job, observations);
    std::erase_if(rows, [](const OpResult& row) { return !Fails(row.verdict); });
    const auto is_of_values = [](const OpResult& row) { return row.symptom == Symptom::kValues; };
    if (rows.empty() || !std::ranges::all_of(rows, is_of_values) ||
        !Repeats(engine, job, flat, exposed, observations) ||
        !IsRightOnTranslation(engine, job, flat))
      return;
    for (const OpResult& row : rows) {
      observations.stand_ins[row.value] =
          "its translation to ONNX loses more than the op may, and the subject is not wrong on any "
          "step of that";
    }
  } catch (const std::exception& error) {
    ThrowIfShortage(error);  // Otherwise the divergence stands.
  }
}

}  // namespace difftest::harness
