#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/onnx/node.h"

// What libonnx knows of ONNX's own ops.
namespace difftest::onnx {

struct Signature {
  std::vector<std::string> inputs = {};
  bool is_variadic = false;  // Its last input stands for any number.
};

// An op that is newer than the opset has its first signature. Empty if no opset has it.
std::optional<Signature> SignatureOf(const std::string& type, int opset);

// Throws InputError if the op does not allow the dtypes of its inputs and results, as far as those
// are known; or if one of ONNX Runtime's ops lacks an input.
void CheckDTypes(const Node& node, const std::vector<Type>& results, int opset);

// ONNX defines some ops as functions of others. Each side expands those that it does not have.
struct Definition {
  Program program;               // It has one function, and holds its weights.
  std::vector<size_t> operands;  // Of the op: the one that each argument stands for.
};

bool HasDefinition(std::string_view op_name);

// A Wire's id is its place among the operands, and its type is whole. Throws UnsupportedError.
Definition Define(const Op& op, const std::vector<Argument>& operands, int opset);

}  // namespace difftest::onnx
