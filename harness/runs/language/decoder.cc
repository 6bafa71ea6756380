#include "harness/runs/language/decoder.h"

#include <algorithm>

#include "harness/judge/compare.h"
#include "harness/runs/language/layers.h"
#include "ir/format.h"

namespace difftest::harness {

Decoder::Decoder(const Prompt& prompt) : prompt_(&prompt) {
  for (const int64_t token : prompt.tokens) log_.AddToken(token, prompt_->TextOf(token), true);
}

std::map<std::string, std::string> Decoder::CarriesOf(const Program& program) {
  std::map<std::string, std::string> carries;
  const size_t parts =
      program.functions.size() > 1 ? program.Entry("decode").body.arguments.size() - 1 : 0;
  for (size_t i = 0; i < parts; ++i) carries[Format("present_{}", i)] = Format("past_{}", i);
  return carries;
}

Tensor Decoder::AfterFrame(const reference::Job& job, const FreeRun& free_run,
                           Judgement& judgement) {
  const int frame = job.frame.value_or(0);
  const int64_t given = std::ssize(prompt_->tokens);
  const Batch batch = frame == 0 ? Batch{0, given} : Batch{given + frame - 1, 1};
  if (frame > 0) log_.AddToken(chosen_, prompt_->TextOf(chosen_), false);
  std::map<int, std::optional<int>> layers;  // By line.
  ForEachOp(*job.function, [&](const Function&, const Op& op) {
    layers[op.location.line] = LayerInPath(op.origin);
  });
  bool is_past_a_layer = false;
  for (size_t i = 0; i < judgement.ops.size(); ++i) {
    OpResult& row = judgement.ops[i];
    row.layer = layers[row.line];
    is_past_a_layer |= row.layer.has_value();
    const auto mismatch = std::ranges::find(judgement.mismatches, i, &Mismatch::row);
    log_.Add(row, mismatch == judgement.mismatches.end() ? nullptr : &*mismatch, batch,
             is_past_a_layer);
  }
  if (judgement.results.results.empty()) return {};

  chosen_ = ChoiceOf(judgement.results.results[0]);
  const Tensor& exact = free_run.exact.results.at(0);
  if (Flip* flip = log_.NoteChoice(batch.first + batch.count, chosen_, "fp64", exact,
                                   [&](int64_t token) { return prompt_->TextOf(token); })) {
    // Where an op is wrong, LibTorch's own rounding may still be enough.
    constexpr double kDeviations = 4;
    const double drift = Distance(free_run.native.results.at(0), exact).rms_error;
    if (!log_.has_doubts() || flip->margin <= kDeviations * drift) flip->cause = "rounding";
  }
  return TokenAfter(judgement.results);
}

}  // namespace difftest::harness
