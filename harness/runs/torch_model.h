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

// With its weights and its example inputs. Throws InputError.
Program ReadTorchModel(const std::string& model, const ExportRequest& request = {});

}  // namespace difftest::harness
