#pragma once

#include <string>
#include <vector>

#include "ir/program.h"

namespace difftest::onnx {

// The bytes of an .onnx file, with `weights` for the program's. Throws UnsupportedError if the
// function has an op that is not ONNX's, or if ONNX's schemas refuse it.
std::string Write(const Program& program, const Function& function,
                  const std::vector<Tensor>& weights);

}  // namespace difftest::onnx
