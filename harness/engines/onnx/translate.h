#pragma once

#include "harness/engines/onnx/graph.h"
#include "ir/case/case.h"

// From ATen's and MIL's ops to ONNX's. Each becomes the op that an exporter would choose, unless
// ONNX's specification gives that another meaning: a divergence must be the engine's, not ours.
namespace difftest::harness::to_onnx {

inline constexpr int kOldestOpset = 17;
inline constexpr int kUsualOpset = 21;
inline constexpr int kNewestOpset = 22;

bool CanTranslate(std::string_view op_name);

// `c` is flat, and `names` are its variables'. Throws UnsupportedStep.
Graph Translate(const Case& c, const Refs& results, std::vector<std::string> names, int opset);

}  // namespace difftest::harness::to_onnx
