#pragma once

#include <string>
#include <string_view>

#include "ir/program.h"

namespace difftest::onnx {

// By its name, or by how a ModelProto starts.
bool LooksLikeModel(std::string_view bytes, std::string_view path);

// An op's line is the number of its node, from 1, and its origin is the node's name. Only inputs
// keep their declared shapes, since exporters often leave the others stale. Throws InputError, and
// UnsupportedError for an input or a weight of a type that has no DType.
Program Read(std::string_view bytes, const std::string& path);

// Whether Read() made it.
inline bool IsFromFile(const Program& program) { return program.header == "onnx"; }

}  // namespace difftest::onnx
