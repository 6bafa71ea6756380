#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/judge/judge.h"

namespace difftest::harness {

// The tokens of one call of a language model.
struct Batch {
  int64_t first = 0;
  int64_t count = 1;
};

// The token with the largest logit, and the first of several.
int64_t ChoiceOf(const Tensor& logits);

// Gathers what is known of each layer at each token.
class DecodingLog {
 public:
  void AddToken(int64_t id, std::string text, bool is_of_prompt);

  // Charges the row, which has its layer, to the first token where it is wrong. `mismatch` may be
  // null. An op that is `of_output` comes after the last layer.
  void Add(OpResult& row, const Mismatch* mismatch, Batch batch, bool is_of_output);

  // The subject has chosen the token at `position` by its logits, and `rival` would go by others.
  // If that is another token, this gives the flip, for its cause to be filled in.
  Flip* NoteChoice(int64_t position, int64_t chosen, const std::string& rival, const Tensor& logits,
                   const std::function<std::string(int64_t)>& text_of);

  bool has_doubts() const { return has_doubts_; }
  Decoding Finish();

 private:
  void Mark(int layer, int64_t token, const OpResult& row);

  Decoding decoding_;
  std::map<int, std::map<int64_t, Decoding::Cell>> cells_;  // By layer and token.
  bool has_doubts_ = false;
};

}  // namespace difftest::harness
