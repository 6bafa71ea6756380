#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/type.h"

// MLIR's generic structure, which every custom form is parsed into. Offsets point into the Source.
namespace difftest::mlir::syntax {

// From an attribute's name to where its value starts. A value is read only if it is needed.
using Attributes = std::map<std::string, size_t, std::less<>>;

// A value where it is defined or used.
struct Value {
  std::string name;  // `%0:2` defines "0#0" and "0#1".
  size_t offset = 0;
  const Type* type = nullptr;  // Null if none is written. The Source keeps it.
  Attributes attributes = {};  // Of a function's argument.

  std::optional<Type> declared() const {
    return type == nullptr ? std::nullopt : std::optional(*type);
  }
};

struct Op;

// The name of an op that stands for the label of a further block.
inline constexpr const char* kBlockLabel = "^";

struct Region {
  std::vector<Value> arguments;
  std::vector<Op> ops;
};

struct Op {
  std::string name;
  size_t offset = 0;
  std::vector<Value> results = {};
  std::vector<Value> operands = {};
  Attributes attributes = {};
  std::vector<Region> regions = {};
  std::optional<std::vector<Type>> returns = {};  // Of a function.
  std::optional<size_t> location = {};            // Where its `loc(...)` starts.
};

struct File {
  std::vector<Op> ops;  // The contents of its modules.
  Attributes resources;
  Attributes aliases;  // Of attributes, such as `#loc3`.
};

}  // namespace difftest::mlir::syntax
