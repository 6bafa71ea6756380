#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/mlir/literals.h"
#include "ir/mlir/module_index.h"
#include "ir/program.h"

namespace difftest::mlir {

// Builds the Program of a file's entry functions. Other functions, weights and slots are added on
// their first use. A method becomes one function for each object that it is called on.
class ProgramBuilder {
 public:
  // For each argument of a call, the object that is passed, or null for an ordinary value.
  using Objects = std::vector<const StaticValue*>;

  ProgramBuilder(const Source& source, const syntax::File& file);
  Program Build();

  const Source& source() const { return *source_; }
  const syntax::Attributes& aliases() const { return *aliases_; }
  const ModuleIndex& index() const { return index_; }
  const Program& program() const { return program_; }

  // Each returns an index into the Program.
  size_t FunctionFor(const syntax::Op& function, const Objects& objects, const std::string& name);
  // Empty if the element type is unsupported. `global` is null for a literal inside a function.
  std::optional<size_t> WeightFor(const syntax::Op& literal, const StaticValue* global);
  // The same for a literal that is an attribute.
  std::optional<size_t> WeightAt(size_t offset, const std::string& name);
  // One without a name of its own gets `name`.
  size_t AddWeight(Weight weight, const std::string& name);
  size_t SlotFor(const std::string& path, const Type& type);

 private:
  std::vector<const syntax::Op*> PublicFunctions() const;

  const Source* source_;
  ModuleIndex index_;
  LiteralReader literals_;
  const syntax::Attributes* aliases_;
  Program program_;
  std::map<std::pair<const syntax::Op*, Objects>, size_t> functions_;
  std::set<size_t> unfinished_;
  std::map<const syntax::Op*, size_t> weights_;
  std::set<std::string> weight_names_;
  std::map<std::string, size_t> slots_;
  std::set<const syntax::Op*> entries_;
};

}  // namespace difftest::mlir
