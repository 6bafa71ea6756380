#pragma once

#include <variant>
#include <vector>

#include "reference/reference.h"

// A run as a straight line of operators, with no calls, branches, casts or computed sizes left.
namespace difftest::reference {

struct TracedTensor {
  size_t id;  // Each result has a new one, even if it was written in place.
  DType dtype;
  Shape shape;
  Tensor contents;
  bool is_argument = false;
  std::string key = {};  // Empty for a weight, and for what a composite computes on its way.
};

// A list of tensors may have None among them.
using TracedTensors = std::vector<std::optional<TracedTensor>>;
using TracedOperand =
    std::variant<Constant, std::vector<int64_t>, std::vector<double>, TracedTensor, TracedTensors>;

// What an op does besides giving values. The last four show only in a trace that keeps effects.
enum class Effect : uint8_t {
  kNone,
  kViews,       // Its results share the storage of its first tensor.
  kWrites,      // To its first operand. It goes by the name of the op that does not write.
  kCopies,      // Its one operand, with no operator.
  kOverwrites,  // Its first operand with its second, with no operator.
  kReturns,     // Its first operand. A second says which argument that is the final state of.
};

struct TracedOp {
  const Op* op;
  std::string name;                     // The op's, or that of a call within it.
  std::vector<TracedOperand> operands;  // With ATen's defaults.
  std::vector<TracedTensor> results;
  bool is_whole =
      true;  // False if an operand was lost: a complex tensor, or a list of another kind.
  Effect effect = Effect::kNone;
};

inline bool AllContents(size_t /*id*/) { return true; }

struct TraceOptions {
  // By a tensor's id. Small ones always keep their contents.
  std::function<bool(size_t)> keeps_contents = {};
  // By key: values to go on from, as in lock step.
  std::function<std::optional<Tensor>(const std::string&)> adopted = {};
  bool opens_composites = false;  // So that every operator is one of LibTorch's own.
  bool keeps_effects = false;     // And the contents of the inputs, the weights and the outputs.
};

// The operators that give tensors, in the order they ran. If an adopted value makes the program
// fail, the trace ends there.
std::vector<TracedOp> Trace(const Job& job, const TraceOptions& options = {});

struct SchemaArgument {
  std::string name;
  std::optional<TracedOperand> fallback;  // Its default, if it has one.
  bool is_keyword_only = false;
};

// Empty unless the operator is one of LibTorch's own.
std::vector<SchemaArgument> SchemaOf(std::string_view op_name);

}  // namespace difftest::reference
