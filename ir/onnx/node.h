#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ir/program.h"

// Between ONNX's nodes, with inputs by place and attributes by name, and a Program's ops, whose
// operands all go by name. An op reads `axes` alike whether its opset has that as an attribute or
// as an input, and a case may have a plain list where ONNX has a tensor.
namespace difftest::onnx {

// A tensor that the program has.
struct Wire {
  ValueId id = 0;
  Type type = {};
};

// In a Program, several strings are one, with commas between them.
using Argument = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>,
                              std::vector<double>, Wire, std::vector<Wire>, Tensor>;

struct Node {
  std::string type;                   // With its domain and a dot before it, if that is not ONNX's.
  std::vector<Argument> inputs = {};  // Each is nothing, a Wire or a Tensor.
  std::map<std::string, Argument> attributes = {};
};

// Appends what the node's attributes need to `block`, and gives the op, without its results.
Op MakeOp(const Node& node, int opset, Location location, Function& function, Block& block);

// A number or a list of them as a tensor, of i64 or of f32. Anything else stays as it is.
Argument AsInput(const Argument& value);

// The op that takes an If's condition, which is a tensor. Its regions and results are left out.
Op MakeIf(ValueId condition, Location location, Function& function, Block& block);

// The inverse of MakeOp, given a value for each operand. Throws UnsupportedError if ONNX has no
// such op.
Node NodeOf(const Op& op, const std::vector<Argument>& operands, int opset);

// Gives the nodes of a function's ops, whose attributes are constants.
class Nodes {
 public:
  explicit Nodes(const Function& function);
  Node Of(const Op& op) const;

 private:
  Argument ArgumentOf(ValueId id) const;

  const Function* function_;
  std::map<ValueId, const Op*> makers_;
};

// A list of a Program, by what it holds.
Argument ListOf(const std::vector<Argument>& items);

}  // namespace difftest::onnx
