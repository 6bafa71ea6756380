#include "ir/mlir/function_importer.h"

#include <algorithm>
#include <format>
#include <span>
#include <unordered_map>
#include <utility>

#include "ir/mlir/spellings.h"
#include "ir/mlir/types.h"

namespace difftest::mlir {
namespace {

using Uses = std::span<const syntax::Value>;

// What a name stands for: a value of the function, or else an object or a function's symbol.
struct Binding {
  std::optional<ValueId> value = {};
  const StaticValue* object = nullptr;
  std::string symbol = {};
  std::string type = {};  // As written, for checking uses; empty if unknown.
};

Type TypeOf(const Constant& constant, std::string_view op_name) {
  if (std::holds_alternative<bool>(constant))
    return {.kind = Type::Kind::kBool, .text = "!torch.bool"};
  if (op_name.ends_with("number")) return {.text = "!torch.number"};
  if (std::holds_alternative<int64_t>(constant))
    return {.kind = Type::Kind::kInt, .text = "!torch.int"};
  if (std::holds_alternative<double>(constant))
    return {.kind = Type::Kind::kFloat, .text = "!torch.float"};
  if (std::holds_alternative<std::monostate>(constant)) return {.text = "!torch.none"};
  return {.text = op_name.ends_with("device") ? "!torch.Device" : "!torch.str"};
}

class FunctionImporter {
 public:
  FunctionImporter(ProgramBuilder& builder, Function& function)
      : builder_(builder), index_(builder.index()), function_(function) {}

  void Import(const syntax::Op& source, const ProgramBuilder::Objects& objects) {
    if (source.regions.size() != 1) Fail(source, std::format("{} has no body", function_.name));
    const syntax::Region& body = source.regions[0];
    scopes_.emplace_back();
    block_ = &function_.body;
    for (size_t i = 0; i < body.arguments.size(); ++i) {
      const syntax::Value& argument = body.arguments[i];
      if (i < objects.size() && objects[i] != nullptr) {
        Bind(argument, {.object = objects[i]});
        continue;
      }
      block_->arguments.push_back(Define(argument));
      if (const auto bound = argument.attributes.find("torch.type_bound");
          bound != argument.attributes.end()) {
        Scanner scanner(builder_.source(), bound->second);
        const Type narrower = ParseType(scanner);
        function_.values.back().type.shape = narrower.shape;
        function_.values.back().type.dtype = narrower.dtype;
      }
    }
    if (function_.is_entry) InitializeSlots(source);
    block_->results = ImportOps(body, source);
    if (source.returns) CheckYield(body, block_->results, *source.returns);
  }

 private:
  [[noreturn]] void Fail(const syntax::Op& op, std::string_view cause) const {
    builder_.source().Fail(op.offset, cause);
  }

  // Names.

  void Bind(const syntax::Value& name, Binding binding) {
    if (name.type) binding.type = name.type->text;
    if (!scopes_.back().emplace(name.name, std::move(binding)).second) {
      builder_.source().Fail(name.offset, std::format("%{} is defined twice", name.name));
    }
  }

  ValueId NewValue(const std::string& name, const Type& type) {
    function_.values.push_back({name, type});
    return function_.values.size() - 1;
  }

  ValueId Define(const syntax::Value& name, const Type& implied_type = {}) {
    const ValueId id = NewValue(name.name, name.type.value_or(implied_type));
    Bind(name, {.value = id, .type = implied_type.text});
    return id;
  }

  const Binding& Find(const syntax::Value& use) const {
    // `%0` and `%0#0` are two spellings of the first result.
    const std::string other =
        use.name.ends_with("#0") ? use.name.substr(0, use.name.size() - 2) : use.name + "#0";
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      auto found = scope->find(use.name);
      if (found == scope->end()) found = scope->find(other);
      if (found == scope->end()) continue;
      const Binding& binding = found->second;
      if (use.type && !binding.type.empty() && use.type->text != binding.type) {
        builder_.source().Fail(use.offset, std::format("%{} is used as {}, but its type is {}",
                                                       use.name, use.type->text, binding.type));
      }
      return binding;
    }
    builder_.source().Fail(use.offset, std::format("%{} is not defined", use.name));
  }

  std::vector<ValueId> Values(Uses uses) const {
    std::vector<ValueId> values;
    for (const syntax::Value& use : uses) {
      const std::optional<ValueId> value = Find(use).value;
      if (!value)
        builder_.source().Fail(
            use.offset,
            std::format("%{} is a module or a function, which cannot be used as data", use.name));
      values.push_back(*value);
    }
    return values;
  }

  const StaticValue& Object(const syntax::Op& op) const {
    const StaticValue* object = op.operands.empty() ? nullptr : Find(op.operands[0]).object;
    if (object == nullptr) Fail(op, std::format("{} needs a module of the object graph", op.name));
    return *object;
  }

  // Ops.

  Op& Append(OpKind kind, const syntax::Op& source, std::vector<ValueId> operands = {}) {
    return block_->ops.emplace_back(kind, source.name, builder_.source().LocationOf(source.offset),
                                    std::move(operands));
  }

  // Appends an op with the source's results.
  Op& Emit(OpKind kind, const syntax::Op& source, std::vector<ValueId> operands) {
    Op& op = Append(kind, source, std::move(operands));
    for (const syntax::Value& result : source.results) op.results.push_back(Define(result));
    return op;
  }

  void Require(const syntax::Op& op, size_t operands, size_t results, size_t regions = 0) const {
    if (op.operands.size() != operands || op.results.size() != results ||
        op.regions.size() < regions) {
      Fail(op, std::format("{} needs {} operands, {} results and {} regions", op.name, operands,
                           results, regions));
    }
  }

  // Imports all but the terminator, and gives the values that it yields.
  std::vector<ValueId> ImportOps(const syntax::Region& region, const syntax::Op& owner) {
    for (const syntax::Op& op : region.ops) {
      if (FormOf(op.name) != Form::kYield) {
        ImportOp(op);
      } else if (&op == &region.ops.back()) {
        return Values(op.operands);
      } else {
        Fail(op, std::format("{} must be the last op of its block", op.name));
      }
    }
    Fail(owner,
         std::format("this {} has a block that does not end in a return or a yield", owner.name));
  }

  Block ImportRegion(const syntax::Region& region, const syntax::Op& owner) {
    Block block;
    Block* outer = std::exchange(block_, &block);
    scopes_.emplace_back();
    for (const syntax::Value& argument : region.arguments)
      block.arguments.push_back(Define(argument));
    block.results = ImportOps(region, owner);
    scopes_.pop_back();
    block_ = outer;
    return block;
  }

  void CheckYield(const syntax::Region& region, const std::vector<ValueId>& given,
                  const std::vector<Type>& wanted) const {
    const syntax::Op& yield = region.ops.back();
    if (given.size() != wanted.size()) {
      Fail(yield, std::format("{} gives {} values where {} are declared", yield.name, given.size(),
                              wanted.size()));
    }
    for (size_t i = 0; i < given.size(); ++i) {
      const std::string& type = function_.values[given[i]].type.text;
      if (!type.empty() && type != wanted[i].text) {
        Fail(yield,
             std::format("{} gives {} where {} is declared", yield.name, type, wanted[i].text));
      }
    }
  }

  void ImportOp(const syntax::Op& op) {
    switch (const Form form = FormOf(op.name)) {
      case Form::kTypedConstant:
      case Form::kBool:
      case Form::kInt:
      case Form::kFloat:
      case Form::kNumber:
      case Form::kString:
      case Form::kNone:
      case Form::kLiteral:
        return ImportConstant(op);
      case Form::kPack:
        return ImportSimple(OpKind::kPack, op, op.operands.size(), 1);
      case Form::kUnpack:
        return ImportSimple(OpKind::kUnpack, op, 1, op.results.size());
      case Form::kAlias:
        return ImportAlias(op);
      case Form::kCopy:
        return ImportSimple(OpKind::kCopy, op, 1, 1);
      case Form::kOverwrite:
        return ImportSimple(OpKind::kOverwrite, op, 2, 0);
      case Form::kGetGlobal:
      case Form::kGetAttr:
      case Form::kSetGlobal:
      case Form::kSetAttr:
        return ImportAccess(op, form);
      case Form::kShapeHint:
        return;
      case Form::kIf:
      case Form::kLoop:
        return ImportControlFlow(op, form);
      case Form::kCalculate:
        return ImportCalculate(op);
      case Form::kCall:
      case Form::kCallMethod:
      case Form::kCallIndirect:
        return ImportCall(op, form);
      default:
        return ImportOperator(op,
                              form == Form::kNamedOperator ? index_.NameIn(op, {"name"}) : op.name);
    }
  }

  void ImportSimple(OpKind kind, const syntax::Op& op, size_t operands, size_t results) {
    Require(op, operands, results);
    Emit(kind, op, Values(op.operands));
  }

  void ImportAlias(const syntax::Op& op) {
    Require(op, 1, 1);
    if (const StaticValue* object = Find(op.operands[0]).object)
      return Bind(op.results[0], {.object = object});
    Emit(OpKind::kAlias, op, Values(op.operands));
  }

  void ImportOperator(const syntax::Op& op, const std::string& written_name) {
    const std::vector<ValueId> operands = Values(op.operands);
    std::vector<const Type*> types(operands.size());
    std::ranges::transform(operands, types.begin(),
                           [&](ValueId id) { return &function_.values[id].type; });
    const std::string name = OperatorName(written_name, types);
    Op& result = Emit(OpKind::kOperator, op, operands);
    result.name = name;
    if (name == "runtime.assert") result.constant = index_.NameIn(op, {"name", "message"});
  }

  void ImportConstant(const syntax::Op& op) {
    Require(op, 0, 1);
    const syntax::Value& result = op.results[0];
    if (result.type && result.type->text == "function") {
      return Bind(result, {.symbol = index_.NameIn(op, {"value"})});
    }
    ValueId value = EmitConstant(op, nullptr, op, result.name, result.type);
    if (result.type && result.type->is_mutable) {
      // Each run of a mutable literal makes a new tensor.
      function_.values[value].name += ".literal";
      function_.values[value].type.is_mutable = false;
      function_.values[value].type.text = "!torch.vtensor";
      Emit(OpKind::kCopy, op, {value});
      return;
    }
    Bind(result, {.value = value, .type = function_.values[value].type.text});
  }

  // Emits, where `user` stands, what the op `definition` defines.
  ValueId EmitConstant(const syntax::Op& definition, const StaticValue* global,
                       const syntax::Op& user, const std::string& name, std::optional<Type> type) {
    const Form form = FormOf(definition.name);
    const std::optional<Type> own_type =
        form == Form::kGlobal ? type : definition.results.at(0).type;
    Op& op = Append(OpKind::kConstant, user);
    if (own_type && own_type->is_tensor() && form != Form::kNone) {
      const std::optional<size_t> weight = builder_.WeightFor(definition, global);
      op.kind = weight ? OpKind::kWeight : OpKind::kOperator;
      op.target = weight.value_or(0);
      if (!weight) op.name = "literal of " + own_type->text;
    } else if (form != Form::kNone) {
      const auto value =
          definition.attributes.find(form == Form::kGlobal ? "initial_value" : "value");
      if (value == definition.attributes.end())
        Fail(definition, std::format("{} is not a constant", definition.name));
      Scanner scanner(builder_.source(), value->second);
      op.constant = ParseConstant(
          scanner, form == Form::kFloat || (own_type && own_type->kind == Type::Kind::kFloat));
      if (form == Form::kInt && !std::holds_alternative<int64_t>(op.constant))
        Fail(definition, "this constant is not an integer");
    }
    op.results = {NewValue(name, type.value_or(TypeOf(op.constant, definition.name)))};
    return op.results[0];
  }

  ValueId EmitStatic(const StaticValue& value, const syntax::Op& user, const std::string& name,
                     const std::optional<Type>& type) {
    const Form form = FormOf(value.op->name);
    if (form != Form::kPack && form != Form::kAlias)
      return EmitConstant(*value.op, &value, user, name, type);
    std::vector<ValueId> parts;
    for (const StaticValue* part : value.operands) {
      parts.push_back(
          EmitStatic(*part, user, std::format("{}.{}", name, parts.size()), DeclaredType(*part)));
    }
    if (form == Form::kAlias) Require(*value.op, 1, 1);
    const ValueId result = NewValue(name, type.value_or(Type()));
    Append(form == Form::kPack ? OpKind::kPack : OpKind::kAlias, user, parts).results = {result};
    return result;
  }

  std::optional<Type> DeclaredType(const StaticValue& value) const {
    if (!value.op->results.empty()) return value.op->results[0].type;
    const syntax::Attributes& attributes = value.op->attributes;
    const auto typed = attributes.find(attributes.contains("type") ? "type" : "initial_value");
    if (typed == attributes.end()) Fail(*value.op, "this global has no type");
    Scanner scanner(builder_.source(), typed->second);
    if (typed->first != "type") {
      while (!scanner.Try(":")) scanner.SkipItem();
    }
    return ParseType(scanner);
  }

  // Every run starts from the values in the file.
  void InitializeSlots(const syntax::Op& entry) {
    for (const auto& [path, first] : index_.variables()) {
      if (first == nullptr || !index_.IsAssigned(path) || FormOf(first->op->name) == Form::kObject)
        continue;
      const std::string name = std::format("slot.{}", block_->ops.size());
      const ValueId value = EmitStatic(*first, entry, name, DeclaredType(*first));
      Append(OpKind::kStore, entry, {value}).target =
          builder_.SlotFor(path, function_.values[value].type);
    }
  }

  void ImportAccess(const syntax::Op& op, Form form) {
    const bool on_object = form == Form::kGetAttr || form == Form::kSetAttr;
    const bool sets = form == Form::kSetGlobal || form == Form::kSetAttr;
    Require(op, (on_object ? 1 : 0) + (sets ? 1 : 0), sets ? 0 : 1);
    const std::string name = index_.NameIn(op, {"name", "global", "slot"});
    const std::string path = on_object ? ModuleIndex::PathOf(Object(op), name) : name;
    const auto variable = index_.variables().find(path);
    if (variable == index_.variables().end())
      Fail(op, std::format("no global or slot is called '{}'", path));
    const StaticValue* first = variable->second;

    if (sets) {
      const std::vector<ValueId> value = Values(Uses(op.operands).last(1));
      Append(OpKind::kStore, op, value).target =
          builder_.SlotFor(path, function_.values[value[0]].type);
    } else if (first != nullptr && FormOf(first->op->name) == Form::kObject) {
      Bind(op.results[0], {.object = first});
    } else if (first == nullptr || index_.IsAssigned(path)) {
      Emit(OpKind::kLoad, op, {}).target =
          builder_.SlotFor(path, op.results[0].type.value_or(Type()));
    } else {
      Bind(op.results[0],
           {.value = EmitStatic(*first, op, op.results[0].name, op.results[0].type)});
    }
  }

  void ImportControlFlow(const syntax::Op& op, Form form) {
    const bool is_loop = form == Form::kLoop;
    const size_t carried = op.results.size();
    Require(op, is_loop ? 2 + carried : 1, carried, is_loop ? 1 : 2);
    std::vector<Type> yields;
    if (is_loop) yields.push_back(TypeOf(true, ""));
    for (const syntax::Value& result : op.results) yields.push_back(result.type.value_or(Type()));

    const std::vector<ValueId> operands = Values(op.operands);
    std::vector<Block> regions;
    for (const syntax::Region& region : op.regions) {
      if (region.arguments.size() != (is_loop ? 1 + carried : 0)) {
        Fail(op, std::format("a block of this {} has the wrong number of arguments", op.name));
      }
      regions.push_back(ImportRegion(region, op));
      CheckYield(region, regions.back().results, yields);
    }
    Emit(is_loop ? OpKind::kLoop : OpKind::kIf, op, operands).regions = std::move(regions);
  }

  void ImportCalculate(const syntax::Op& op) {
    Require(op, 0, op.results.size(), 1);
    scopes_.emplace_back();
    const std::vector<ValueId> results = ImportOps(op.regions[0], op);
    scopes_.pop_back();
    if (results.size() != op.results.size()) Fail(op, "this op yields the wrong number of values");
    for (size_t i = 0; i < results.size(); ++i) {
      const ValueId alias = Define(op.results[i]);
      Append(OpKind::kAlias, op, {results[i]}).results = {alias};
    }
  }

  void ImportCall(const syntax::Op& op, Form form) {
    Uses arguments = op.operands;
    std::string name;
    const syntax::Op* callee = nullptr;
    if (form == Form::kCallMethod) {
      callee = &index_.Method(Object(op), index_.NameIn(op, {"name"}), op);
      name = ModuleIndex::PathOf(Object(op), index_.NameIn(op, {"name"}));
    } else {
      const bool indirect = form == Form::kCallIndirect && !arguments.empty();
      name = indirect ? Find(arguments[0]).symbol : index_.NameIn(op, {"name", "callee"});
      arguments = arguments.subspan(indirect ? 1 : 0);
      callee = &index_.Function(name, op);
    }
    ProgramBuilder::Objects objects;
    std::vector<syntax::Value> data;
    for (const syntax::Value& argument : arguments) {
      objects.push_back(Find(argument).object);
      if (objects.back() == nullptr) data.push_back(argument);
    }
    if (callee->regions.empty()) {  // Its code is elsewhere, so neither side can run it.
      Emit(OpKind::kOperator, op, Values(data)).name = "@" + name;
      return;
    }
    const size_t target = builder_.FunctionFor(*callee, objects, name);
    const Block& body = builder_.program().functions[target].body;
    if (body.arguments.size() != data.size() || body.results.size() != op.results.size()) {
      Fail(op, std::format("{} takes {} arguments and gives {} results", name,
                           body.arguments.size(), body.results.size()));
    }
    Emit(OpKind::kCall, op, Values(data)).target = target;
  }

  ProgramBuilder& builder_;
  const ModuleIndex& index_;
  Function& function_;
  Block* block_ = nullptr;
  std::vector<std::unordered_map<std::string, Binding>> scopes_;
};

}  // namespace

void ImportFunction(ProgramBuilder& builder, const syntax::Op& source,
                    const ProgramBuilder::Objects& objects, Function& function) {
  FunctionImporter(builder, function).Import(source, objects);
}

}  // namespace difftest::mlir
