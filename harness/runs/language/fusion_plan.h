#pragma once

#include <string>

#include "harness/engines/llama/segment.h"

namespace difftest::harness {

// A LlamaModel::Viewing::plan that leaves a backend free to fuse. It stops only before a product
// whose operand is new, and shows only the values that outlive their segment.
std::string FusionPlan(const Segment& graph);

}  // namespace difftest::harness
