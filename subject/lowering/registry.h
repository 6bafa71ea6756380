#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <set>
#include "subject/lowering/call.h"

namespace difftest::subject {

// Adds an operator's nodes to the graph and gives its result: a list, if it has several.
using Lowering = std::function<Traced(const Call&)>;

// A family of operators, by name without "aten.". Each is one file of subject/ops.
using OpTable = std::vector<std::pair<std::string, Lowering>>;

OpTable ArithmeticOps();
OpTable ConvolutionOps();
OpTable CreationOps();
OpTable MatMulOps();
OpTable NormalizationOps();
OpTable PoolingOps();
OpTable QuantizationOps();
OpTable ReductionOps();
OpTable ScalarOps();
OpTable ViewOps();
// The forms that ops take when an operand is one of PyTorch's quantized tensors.
OpTable QuantizedTensorOps();
// All of subject/ops/mil.
OpTable MilOps();

// Null if there is none. The in-place form of an arithmetic or a creation op needs no entry: it is
// the plain form, written back to the first operand.
const Lowering* FindLowering(std::string_view op_name, bool has_quantized_operand);

std::set<std::string> LoweredOps();

}  // namespace difftest::subject
