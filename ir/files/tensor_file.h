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

// Whether it is a folder with a .npy file somewhere in it.
bool IsNpyFolder(const std::filesystem::path& path);

// Reads safetensors or npz, told apart by content; or a folder of .npy files, each named by its
// path in there. Throws InputError.
TensorFile ReadTensorFile(const std::filesystem::path& path);

void WriteSafetensors(const std::filesystem::path& path, const TensorFile& file);

}  // namespace difftest
