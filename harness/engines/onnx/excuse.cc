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
                       Observations& observations) {
  if (!job.profile.stores_steps || flat.c.is_onnx() || !observations.unsteady.empty()) return;
  try {
    std::vector<OpResult> rows = RowsOf(job, observations);
    std::erase_if(rows, [](const OpResult& row) { return !Fails(row.verdict); });
    const auto is_of_values = [](const OpResult& row) { return row.symptom == Symptom::kValues; };
    if (rows.empty() || !std::ranges::all_of(rows, is_of_values) ||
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
