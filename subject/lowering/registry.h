#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "subject/lowering/call.h"

namespace difftest::subject {

// Adds an operator's nodes to the graph and gives its result: a list, if it has several.
using Lowering = std::function<Traced(const Call&)>;

// A family of operators, by name without "aten.". Each is one file of subject/ops.
using OpTable = std::vector<std::pair<std::string, Lowering>>;

OpTable ActivationOps();
OpTable ArithmeticOps();
OpTable AttentionOps();
OpTable ConvolutionOps();
OpTable CreationOps();
OpTable FourierOps();
OpTable IndexingOps();
OpTable MatMulOps();
OpTable NormalizationOps();
OpTable PoolingOps();
OpTable QuantizationOps();
OpTable RearrangingOps();
OpTable RecurrentOps();
OpTable ReductionOps();
OpTable ResizeOps();
OpTable SamplingOps();
OpTable ScaledMatMulOps();
OpTable ScatterOps();
OpTable SortingOps();
OpTable StatisticsOps();
OpTable ScalarOps();
OpTable ViewOps();
// The forms that ops take when an operand is one of PyTorch's quantized tensors.
OpTable QuantizedTensorOps();
// All of subject/ops/mil.
OpTable MilOps();
// All of subject/ops/onnx, and what stands for the ops that ONNX defines by those.
OpTable OnnxOps();
OpTable OnnxSequenceOps();
Traced AsOnnxDefinesIt(const Call& call);

// Null if there is none. The in-place form of an activation, an arithmetic, a creation or a scatter
// op needs no entry: it is the plain form, written back to the first operand.
const Lowering* FindLowering(std::string_view op_name, bool has_quantized_operand);

std::set<std::string> LoweredOps();

}  // namespace difftest::subject
