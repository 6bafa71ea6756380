#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ir/tensor.h"

// An ONNX model as plain data. Only graph.cc includes libonnx, whose headers are slow to compile.
namespace difftest::harness::to_onnx {

using Ints = std::vector<int64_t>;
using Attribute = std::variant<int64_t, double, std::string, Ints, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute>;

// A tensor of the graph. One without a name is an optional input that is left out.
struct Wire {
  std::string name = {};
  DType dtype = DType::kF32;
};

using Wires = std::vector<Wire>;

struct Node {
  std::string type;
  Wires inputs;
  Wires outputs;
  Attributes attributes;
  size_t step;  // Of the case. The node's name starts with it.
};

struct Port {
  Wire wire;
  Shape shape;  // Of an output, only the rank is declared: the engine has to find the sizes.
};

struct Graph {
  int opset;
  std::vector<Node> nodes = {};
  std::vector<Port> inputs = {};
  std::vector<Port> outputs = {};
  NamedTensors initializers = {};
};

// The bytes of an .onnx file that ONNX's checker has passed. Throws UnsupportedStep where ONNX does
// not define an op for its dtypes, and UnsupportedError if the checker refuses the model.
std::string Serialize(const Graph& graph);

}  // namespace difftest::harness::to_onnx
