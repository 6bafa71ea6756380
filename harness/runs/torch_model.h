#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/program.h"

// The models that only the user's PyTorch can read: FILE.pt2 and hf:NAME.
namespace difftest::harness {

bool IsPretrainedName(std::string_view model);
bool IsTorchModel(std::string_view model);

// What a pretrained model is exported for. A .pt2 file has settled all that.
struct ExportRequest {
  std::vector<std::pair<std::string, Tensor>> inputs = {};  // None for those that suit it.
  int64_t tokens = 0;                                       // 0 for the usual number.
  std::optional<DType> dtype = {};                          // Empty for its own.
};

// A language model's input, and what its tokenizer makes of that.
struct Prompt {
  std::string text = {};
  int64_t steps = 0;  // Of decoding.
  std::vector<int64_t> tokens = {};
  std::vector<std::string> vocabulary = {};

  std::string TextOf(int64_t token) const {
    return token < std::ssize(vocabulary) ? vocabulary[token] : "";
  }
};

// With its weights and its example inputs. A `prompt` gets its tokens. Unless the request has
// inputs, the model is then `prefill` on those, and `decode` if there are steps: see Decoder.
// Throws InputError.
Program ReadTorchModel(const std::string& model, const ExportRequest& request = {},
                       Prompt* prompt = nullptr);

}  // namespace difftest::harness
