#pragma once

#include <map>
#include <string>

#include "harness/judge/judge_job.h"
#include "harness/runs/language/decoding_log.h"
#include "harness/runs/torch_model.h"

namespace difftest::harness {

// Makes a clip of a language model that was exported for a prompt: `prefill`, and then `decode` on
// each token that the subject chooses.
class Decoder {
 public:
  // The argument of `decode` that takes it.
  static constexpr const char* kToken = "token";

  explicit Decoder(const Prompt& prompt);

  // Each part of the cache goes to the next frame.
  static std::map<std::string, std::string> CarriesOf(const Program& program);

  static Tensor TokenAfter(const Outputs& outputs) {
    return Tensor::Full(DType::kI64, {1, 1}, static_cast<double>(ChoiceOf(outputs.results.at(0))));
  }

  // Gives the rows their layers and tokens, and gives the token for the next frame.
  Tensor AfterFrame(const reference::Job& job, const FreeRun& free_run, Judgement& judgement);

  Decoding Finish() { return log_.Finish(); }

 private:
  const Prompt* prompt_;
  DecodingLog log_;
  int64_t chosen_ = 0;
};

}  // namespace difftest::harness
