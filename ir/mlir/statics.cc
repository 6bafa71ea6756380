#include "ir/mlir/statics.h"

#include <map>

#include "ir/format.h"
#include "ir/mlir/spellings.h"
#include "ir/mlir/types.h"

namespace difftest::mlir {
namespace {

constexpr int kMaxListDepth = 64;

Type TypeOf(const Constant& constant, std::string_view op_name) {
  using Kind = Type::Kind;
  if (op_name.ends_with("number")) return {.text = "!torch.number"};
  if (std::holds_alternative<bool>(constant)) return {.kind = Kind::kBool, .text = "!torch.bool"};
  if (std::holds_alternative<int64_t>(constant)) return {.kind = Kind::kInt, .text = "!torch.int"};
  if (std::holds_alternative<double>(constant))
    return {.kind = Kind::kFloat, .text = "!torch.float"};
  if (std::holds_alternative<std::monostate>(constant)) return {.text = "!torch.none"};
  return {.text = op_name.ends_with("device") ? "!torch.Device" : "!torch.str"};
}

Constant ReadConstant(const BodyBuilder& body, const syntax::Op& definition,
                      const std::optional<Type>& type) {
  const Form form = FormOf(definition.name);
  if (form == Form::kNone) return {};
  const auto value = definition.attributes.find(form == Form::kGlobal ? "initial_value" : "value");
  if (value == definition.attributes.end())
    body.Fail(definition, Format("{} is not a constant", definition.name));
  Scanner scanner = body.ScannerAt(value->second);
  Constant constant =
      ParseConstant(scanner, form == Form::kFloat || (type && type->kind == Type::Kind::kFloat));
  if (form == Form::kInt && !std::holds_alternative<int64_t>(constant))
    body.Fail(definition, "this constant is not an integer");
  return constant;
}

// Appends, where `user` stands, the constant or the weight that `definition` defines.
ValueId EmitConstant(BodyBuilder& body, const syntax::Op& definition, const StaticValue* global,
                     const syntax::Op& user, const std::string& name,
                     const std::optional<Type>& type) {
  const Form form = FormOf(definition.name);
  const std::optional<Type> own_type =
      form == Form::kGlobal ? type : definition.results.at(0).declared();
  Op& op = body.Append(OpKind::kConstant, user);
  if (own_type && own_type->is_tensor() && form != Form::kNone) {
    const std::optional<size_t> weight = body.program().WeightFor(definition, global);
    op.kind = weight ? OpKind::kWeight : OpKind::kOperator;
    op.target = weight.value_or(0);
    if (!weight) op.name = "literal of " + own_type->text;
  } else {
    op.constant = ReadConstant(body, definition, own_type);
  }
  op.results = {body.NewValue(name, type ? *type : TypeOf(op.constant, definition.name))};
  return op.results[0];
}

std::optional<Type> DeclaredType(const BodyBuilder& body, const syntax::Op& definition) {
  if (!definition.results.empty()) return definition.results[0].declared();
  const syntax::Attributes& attributes = definition.attributes;
  const auto typed = attributes.find(attributes.contains("type") ? "type" : "initial_value");
  if (typed == attributes.end()) body.Fail(definition, "this global has no type");
  Scanner scanner = body.ScannerAt(typed->second);
  if (typed->first != "type") {
    while (!scanner.Try(":")) scanner.SkipItem();
  }
  return ParseType(scanner);
}

bool HasParts(const StaticValue& value) {
  const Form form = FormOf(value.op->name);
  return form == Form::kPack || form == Form::kAlias;
}

// A list can change without being assigned, so it has to stay one object for the whole run.
bool NeedsSlot(const ModuleIndex& index, const std::string& path, const StaticValue& first) {
  return index.IsAssigned(path) || (HasParts(first) && index.IsRead(path));
}

// Emits each static value once, after its parts.
class SlotInitializer {
 public:
  SlotInitializer(BodyBuilder& body, const syntax::Op& entry) : body_(&body), entry_(&entry) {}

  ValueId Emit(const StaticValue& value, int depth = 0) {
    if (const auto known = emitted_.find(&value); known != emitted_.end()) return known->second;
    if (depth > kMaxListDepth) body_->Fail(*value.op, "these lists are nested too deep");
    std::vector<ValueId> parts;
    for (const StaticValue* part : value.operands) parts.push_back(Emit(*part, depth + 1));
    const std::string name = Format("slot.{}", emitted_.size());
    const std::optional<Type> type = DeclaredType(*body_, *value.op);
    if (!HasParts(value))
      return emitted_[&value] = EmitConstant(*body_, *value.op, &value, *entry_, name, type);

    const bool is_alias = FormOf(value.op->name) == Form::kAlias;
    if (is_alias) body_->Require(*value.op, 1, 1);
    const ValueId result = body_->NewValue(name, type.value_or(Type()));
    body_->Append(is_alias ? OpKind::kAlias : OpKind::kPack, *entry_, parts).results = {result};
    return emitted_[&value] = result;
  }

 private:
  BodyBuilder* body_;
  const syntax::Op* entry_;
  std::map<const StaticValue*, ValueId> emitted_;
};

void Store(BodyBuilder& body, const syntax::Op& op, const std::string& path, ValueId value) {
  body.Append(OpKind::kStore, op, {value}).target =
      body.program().SlotFor(path, body.value(value).type);
}

}  // namespace

void ImportConstant(BodyBuilder& body, const syntax::Op& op) {
  body.Require(op, 0, 1);
  const syntax::Value& result = op.results[0];
  if (result.type != nullptr && result.type->text == "function") {
    body.Bind(result, {.symbol = body.index().NameIn(op, {"value"})});
    return;
  }
  const ValueId id = EmitConstant(body, op, nullptr, op, result.name, result.declared());
  Value& value = body.value(id);
  if (value.type.is_mutable) {  // Each run of a mutable literal makes a new tensor.
    value = {result.name + ".literal", {.kind = Type::Kind::kTensor, .text = "!torch.vtensor"}};
    body.Emit(OpKind::kCopy, op, {id});
  } else {
    body.Bind(result, {.value = id, .type = body.program().source().Keep("", value.type)});
  }
}

void ImportAccess(BodyBuilder& body, const syntax::Op& op) {
  const ModuleIndex& index = body.index();
  const Form form = FormOf(op.name);
  const bool on_object = form == Form::kGetAttr || form == Form::kSetAttr;
  const bool assigns = form == Form::kSetGlobal || form == Form::kSetAttr;
  body.Require(op, (on_object ? 1 : 0) + (assigns ? 1 : 0), assigns ? 0 : 1);
  const std::string name = index.NameIn(op, {"name", "global", "slot"});
  const std::string path = on_object ? ModuleIndex::PathOf(body.Object(op), name) : name;
  if (!index.variables().contains(path))
    body.Fail(op, Format("no global or slot is called '{}'", path));
  if (assigns) {
    Store(body, op, path, body.Values(std::span(op.operands).last(1))[0]);
    return;
  }

  const StaticValue* first = index.variables().at(path);
  const syntax::Value& result = op.results[0];
  if (first == nullptr && !index.IsAssigned(path))
    body.Fail(op, Format("'{}' is never given a value", path));
  if (first != nullptr && FormOf(first->op->name) == Form::kObject) {
    body.Bind(result, {.object = first});
  } else if (first == nullptr || NeedsSlot(index, path, *first)) {
    body.Emit(OpKind::kLoad, op, {}).target =
        body.program().SlotFor(path, result.declared().value_or(Type()));
  } else {
    body.Bind(result,
              {.value = EmitConstant(body, *first->op, first, op, result.name, result.declared())});
  }
}

void InitializeSlots(BodyBuilder& body, const syntax::Op& entry) {
  SlotInitializer initializer(body, entry);
  for (const auto& [path, first] : body.index().variables()) {
    if (first == nullptr || FormOf(first->op->name) == Form::kObject) continue;
    if (NeedsSlot(body.index(), path, *first)) Store(body, entry, path, initializer.Emit(*first));
  }
}

}  // namespace difftest::mlir
