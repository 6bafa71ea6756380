#include "ir/mlir/program_builder.h"

#include <algorithm>

#include "ir/format.h"
#include "ir/limits.h"
#include "ir/mlir/aliases.h"
#include "ir/mlir/function_importer.h"
#include "ir/mlir/signs.h"

namespace difftest::mlir {
namespace {

// `name`, or `name_1`, `name_2` and so on if it is taken.
template <typename IsTaken>
std::string Unique(const std::string& name, const IsTaken& is_taken) {
  std::string candidate = name;
  for (int i = 1; is_taken(candidate); ++i) candidate = Format("{}_{}", name, i);
  return candidate;
}

}  // namespace

ProgramBuilder::ProgramBuilder(const Source& source, const syntax::File& file)
    : source_(&source),
      index_(source, file),
      literals_(source, file.resources),
      aliases_(&file.aliases),
      program_{.path = source.path(), .sha256 = ""} {}

Program ProgramBuilder::Build() {
  if (const StaticValue* root = index_.root()) {
    const syntax::Op& forward = index_.Method(*root, "forward", *root->op);
    entries_ = {&forward};
    FunctionFor(forward, {root}, "forward");
  } else {
    const std::vector<const syntax::Op*> entries = PublicFunctions();
    entries_ = {entries.begin(), entries.end()};
    for (const syntax::Op* entry : entries)
      FunctionFor(*entry, {}, index_.NameIn(*entry, {"sym_name"}));
  }
  ResolveSigns(program_);
  ReadCopiesAsViews(program_);
  AssignKeys(program_);
  return std::move(program_);
}

std::vector<const syntax::Op*> ProgramBuilder::PublicFunctions() const {
  std::vector<const syntax::Op*> defined;
  std::vector<const syntax::Op*> exported;
  for (const syntax::Op* function : index_.functions()) {
    if (function->regions.empty()) continue;
    defined.push_back(function);
    if (!function->attributes.contains("sym_visibility") ||
        index_.NameIn(*function, {"sym_visibility"}) == "public") {
      exported.push_back(function);
    }
  }
  if (defined.empty()) source_->Fail(0, "no MLIR function or MIL program was found in this file");
  return exported.empty() ? defined : exported;
}

size_t ProgramBuilder::FunctionFor(const syntax::Op& function, const Objects& objects,
                                   const std::string& name) {
  Objects key = objects;
  while (!key.empty() && key.back() == nullptr) key.pop_back();
  const auto [entry, is_new] = functions_.try_emplace({&function, key}, program_.functions.size());
  const size_t index = entry->second;
  if (unfinished_.contains(index)) source_->Fail(function.offset, name + " calls itself");
  if (std::ssize(unfinished_) > Max(Limit::kNesting))
    source_->Fail(function.offset, "calls are nested too deep: " + DescribeLimit(Limit::kNesting));
  if (!is_new) return index;

  Function result{.name = Unique(name,
                                 [&](const std::string& candidate) {
                                   return std::ranges::count(program_.functions, candidate,
                                                             &Function::name) > 0;
                                 }),
                  .location = source_->LocationOf(function.offset),
                  .is_entry = entries_.contains(&function)};
  program_.functions.push_back(result);
  unfinished_.insert(index);
  ImportFunction(*this, function, objects, result);
  unfinished_.erase(index);
  program_.functions[index] = std::move(result);
  return index;
}

std::optional<size_t> ProgramBuilder::WeightFor(const syntax::Op& literal,
                                                const StaticValue* global) {
  if (const auto known = weights_.find(&literal); known != weights_.end()) return known->second;
  const syntax::Attributes& attributes = literal.attributes;
  std::optional<Weight> weight;
  if (attributes.contains("value") || attributes.contains("initial_value")) {
    weight =
        literals_.Read(attributes.at(attributes.contains("value") ? "value" : "initial_value"));
  } else if (attributes.contains("type")) {
    weight = literals_.Declare(attributes.at("type"));
  } else {
    source_->Fail(literal.offset, Format("{} lacks its value", literal.name));
  }
  if (!weight) return std::nullopt;

  weight->is_global = global != nullptr || !weight->names.empty();
  if (weight->names.empty() && global != nullptr) weight->names = global->paths;
  return weights_[&literal] =
             AddWeight(*weight, weight->names.empty() ? literal.results.at(0).name : "");
}

std::optional<size_t> ProgramBuilder::WeightAt(size_t offset, const std::string& name) {
  const std::optional<Weight> weight = literals_.Read(offset);
  return weight ? std::optional(AddWeight(*weight, name)) : std::nullopt;
}

size_t ProgramBuilder::AddWeight(Weight weight, const std::string& name) {
  if (weight.names.empty()) {
    weight.names = {
        Unique(name, [&](const std::string& other) { return weight_names_.contains(other); })};
  }
  weight_names_.insert(weight.name());
  program_.weights.push_back(std::move(weight));
  return program_.weights.size() - 1;
}

size_t ProgramBuilder::SlotFor(const std::string& path, const Type& type) {
  const auto [entry, is_new] = slots_.try_emplace(path, program_.slots.size());
  if (is_new) program_.slots.push_back({path, type});
  return entry->second;
}

}  // namespace difftest::mlir
