#pragma once

#include <string>

#include "ir/mlir/body_builder.h"

// ONNX's ops as torch-mlir's and IREE's importer writes them: `torch.operator "onnx.Conv"`.
namespace difftest::mlir {

// 0 if the function does not name one.
int OnnxOpsetOf(const BodyBuilder& body, const syntax::Op& function);

// Any op but If. `type` is without "onnx.".
void ImportOnnxOp(BodyBuilder& body, const syntax::Op& op, const std::string& type,
                  Function& function);

// A straight line of ONNX's ops, whose values have MLIR's types.
std::string PrintOnnx(const Program& program);

}  // namespace difftest::mlir
