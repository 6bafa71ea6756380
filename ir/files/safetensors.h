#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/files/file.h"
#include "ir/files/tensor_file.h"

namespace difftest {

bool IsSafetensors(std::string_view bytes);
TensorFile ParseSafetensors(const FileContents& file);

// A file is this header and then the tensors' bytes, widest dtype first so that each is aligned.
std::string SafetensorsHeader(const TensorFile& file);
std::vector<const NamedTensors::value_type*> InStorageOrder(const NamedTensors& tensors);
// The whole of such a file.
std::string SafetensorsBytes(const TensorFile& file);

}  // namespace difftest
