#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ir/tensor.h"

namespace difftest {

struct TensorFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata = {};
};

// Reads safetensors or npz, told apart by content. Throws InputError.
TensorFile ReadTensorFile(const std::filesystem::path& path);

void WriteSafetensors(const std::filesystem::path& path, const TensorFile& file);

}  // namespace difftest
