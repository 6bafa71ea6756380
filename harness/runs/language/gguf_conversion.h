#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/runs/language/decoding_log.h"
#include "harness/runs/language/gguf_run.h"

namespace difftest::harness {

// The logits that llama.cpp gave for the last token of a batch.
struct Choice {
  Batch batch;
  Tensor logits;
};

struct Transcript {
  std::vector<int64_t> tokens;
  int64_t prompt_tokens;
  std::vector<Choice> choices;
};

// Sets what llama.cpp's graph means beside the source, and adds the row that says whether they
// part. Both run in f32 on LibTorch, the graph with the source's rows in place of those that were
// quantized from them, so no loss hides a mistake or passes for one. Gives the SQNR of llama.cpp's
// own logits if they do not part. Throws InputError.
std::optional<double> CheckGgufConversion(const GgufOptions& gguf, const std::string& source,
                                          const Transcript& transcript, DecodingLog& log,
                                          RunResult& result);

}  // namespace difftest::harness
