#pragma once

#include <string>
#include <vector>

#include "ir/onnx/node.h"

// ONNX's Loop and Scan as a Program's loop. A Concat after it joins what each turn has given.
namespace difftest::onnx {

struct LoopNode {
  Node node;
  std::string name;
  Location location;
  Block body;
  std::vector<ValueId> results;
};

// Each appends the node's ops to `block`. Throws InputError and UnsupportedError.

// `truth` is a tensor that stands for its condition, if that is left out.
void AppendLoop(LoopNode loop, ValueId truth, Function& function, Block& block);
void AppendScan(LoopNode scan, Function& function, Block& block);

}  // namespace difftest::onnx
