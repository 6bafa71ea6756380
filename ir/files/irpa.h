#pragma once

#include <string_view>

#include "ir/files/file.h"
#include "ir/files/tensor_file.h"

// IREE's parameter archive. Only the entries that iree-turbine wrote have a dtype and a shape.
namespace difftest {

inline bool IsParameterArchive(std::string_view bytes) { return bytes.starts_with("IRPA"); }

// Throws InputError.
TensorFile ParseParameterArchive(const FileContents& file);

}  // namespace difftest
