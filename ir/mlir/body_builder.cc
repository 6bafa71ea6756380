#include "ir/mlir/body_builder.h"

#include <ranges>
#include <utility>

#include "ir/format.h"

namespace difftest::mlir {

void BodyBuilder::Fail(const syntax::Op& op, std::string_view cause) const {
  program_->source().Fail(op.offset, cause);
}

void BodyBuilder::Require(const syntax::Op& op, size_t operands, size_t results,
                          size_t regions) const {
  if (op.operands.size() != operands || op.results.size() != results ||
      op.regions.size() < regions) {
    Fail(op, Format("{} needs {} operands, {} results and {} regions", op.name, operands, results,
                    regions));
  }
}

void BodyBuilder::Within(Block& block, const std::function<void()>& fill) {
  Block* outer = std::exchange(block_, &block);
  scopes_.emplace_back();
  fill();
  scopes_.pop_back();
  block_ = outer;
}

void BodyBuilder::Bind(const syntax::Value& name, Binding binding) {
  if (name.type != nullptr) binding.type = name.type;
  if (!scopes_.back().emplace(name.name, std::move(binding)).second) {
    program_->source().Fail(name.offset, Format("%{} is defined twice", name.name));
  }
}

ValueId BodyBuilder::Define(const syntax::Value& name) {
  const ValueId id = NewValue(name.name, name.type != nullptr ? *name.type : Type());
  Bind(name, {.value = id});
  return id;
}

const Binding& BodyBuilder::Find(const syntax::Value& use) const {
  // `%0` and `%0#0` are two spellings of the first result.
  const auto other = [&] {
    return use.name.ends_with("#0") ? use.name.substr(0, use.name.size() - 2) : use.name + "#0";
  };
  for (const auto& scope : scopes_ | std::views::reverse) {
    auto found = scope.find(use.name);
    if (found == scope.end()) found = scope.find(other());
    if (found == scope.end()) continue;
    const Binding& binding = found->second;
    if (use.type != nullptr && binding.type != nullptr && use.type != binding.type &&
        !binding.type->text.empty() && use.type->text != binding.type->text) {
      program_->source().Fail(use.offset, Format("%{} is used as {}, but its type is {}", use.name,
                                                 use.type->text, binding.type->text));
    }
    return binding;
  }
  program_->source().Fail(use.offset, Format("%{} is not defined", use.name));
}

std::vector<ValueId> BodyBuilder::Values(std::span<const syntax::Value> uses) const {
  std::vector<ValueId> values;
  values.reserve(uses.size());
  for (const syntax::Value& use : uses) {
    const std::optional<ValueId> id = Find(use).value;
    if (!id) {
      throw UnsupportedError(Format(
          "{}:{}: %{} is a module or a function, and choosing one while the model runs is "
          "unsupported",
          program_->source().path(), program_->source().LocationOf(use.offset).line, use.name));
    }
    values.push_back(*id);
  }
  return values;
}

const StaticValue& BodyBuilder::Object(const syntax::Op& op) const {
  const StaticValue* object = op.operands.empty() ? nullptr : Find(op.operands[0]).object;
  if (object == nullptr) Fail(op, Format("{} needs a module of the object graph", op.name));
  return *object;
}

ValueId BodyBuilder::NewValue(const std::string& name, Type type) {
  function_->values.emplace_back(name, std::move(type));
  return function_->values.size() - 1;
}

Op& BodyBuilder::Append(OpKind kind, const syntax::Op& source, std::vector<ValueId> operands) {
  return block_->ops.emplace_back(kind, source.name, program_->source().LocationOf(source.offset),
                                  std::move(operands));
}

Op& BodyBuilder::Emit(OpKind kind, const syntax::Op& source, std::vector<ValueId> operands) {
  Op& op = Append(kind, source, std::move(operands));
  for (const syntax::Value& result : source.results) op.results.push_back(Define(result));
  return op;
}

}  // namespace difftest::mlir
