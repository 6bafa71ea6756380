#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dtype.h"

// How a node of ggml's becomes a step: its sources in their order, and then its parameters.
// Shapes are row-major, so they are the reverse of ggml's, and a result has no leading 1.
namespace difftest::ggml {

// What ggml's kernels ask of a source's strides.
enum class Layout : uint8_t { kDense, kDenseRows, kAny };

struct Source {
  std::string_view name;
  Layout layout = Layout::kDense;
  bool is_optional = false;
};

struct Parameter {
  std::string_view name;
  int slot;  // Among the node's op_params.
  bool is_real = true;
  std::optional<double> neutral = {};
};

struct OpForm {
  std::string_view stem;  // ggml's name, in lower case.
  std::vector<Source> sources;
  std::vector<Parameter> parameters = {};
  std::vector<int> idle_slots = {};  // They cannot change the result. Any others have to be 0.
  bool takes_blocks = false;
  std::string_view extra = {};  // The names of arguments that the node's own type and shape give.
};

const std::vector<OpForm>& OpForms();
// By the op's whole name. Null if there is none.
const OpForm* FindForm(std::string_view op_name);
// With an overload for each block type that it takes.
std::vector<std::string> NamesOf(const OpForm& form);

inline bool IsGgmlOp(std::string_view op_name) { return op_name.starts_with("ggml."); }

// Empty for a block type, and for one that is unknown.
std::optional<DType> DTypeNamed(std::string_view type);

}  // namespace difftest::ggml
