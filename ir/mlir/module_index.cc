#include "ir/mlir/module_index.h"

#include "ir/format.h"
#include "ir/mlir/spellings.h"

namespace difftest::mlir {
namespace {

// GetAttr and SetAttr name only the slot. Their object is not known until they are imported.
bool Mentions(const std::set<std::string>& names, const std::string& path) {
  return names.contains(path) || names.contains(path.substr(path.rfind('.') + 1));
}

}  // namespace

ModuleIndex::ModuleIndex(const Source& source, const syntax::File& file) : source_(&source) {
  Scope scope;
  Index(file.ops, scope);
  if (root_ != nullptr) {
    root_->paths = {""};
    NameSlots(*root_);
  }
}

void ModuleIndex::Index(const std::vector<syntax::Op>& ops, Scope& scope) {
  for (const syntax::Op& op : ops) {
    switch (FormOf(op.name)) {
      case Form::kFunction:
        IndexFunction(op);
        break;
      case Form::kClass:
        classes_[Format("!torch.nn.Module<\"{}\">", NameIn(op, {"sym_name"}))] = &op;
        break;
      case Form::kGlobal:
        SetVariable(NameIn(op, {"sym_name"}), &values_.emplace_back(&op));
        break;
      case Form::kGlobalSlot:
      case Form::kSlotInitializer:
        IndexSlot(op);
        break;
      case Form::kInitializeSlots:
        IndexFirstValues(op, scope);
        break;
      default:
        if (op.results.size() == 1) IndexValue(op, scope);
    }
  }
}

// A slot with a region for its first value, or the one region for all of them.
void ModuleIndex::IndexSlot(const syntax::Op& op) {
  if (op.attributes.contains("sym_name")) variables_.try_emplace(NameIn(op, {"sym_name"}));
  for (const syntax::Region& region : op.regions) {
    Scope scope;
    Index(region.ops, scope);
    if (region.ops.empty() || FormOf(region.ops.back().name) != Form::kYield) continue;
    for (const syntax::Value& first : region.ops.back().operands)
      SetVariable(NameIn(op, {"sym_name"}), Find(scope, first));
  }
}

void ModuleIndex::IndexFirstValues(const syntax::Op& op, const Scope& scope) {
  for (const syntax::Value& first : op.operands) {
    const auto name = first.attributes.find("name");
    if (name == first.attributes.end())
      source_->Fail(first.offset, "no slot is named for this value");
    SetVariable(Scanner(*source_, name->second).Symbol(), Find(scope, first));
  }
}

void ModuleIndex::IndexFunction(const syntax::Op& op) {
  const std::string symbol = NameIn(op, {"sym_name"});
  if (const auto [other, is_new] = symbols_.emplace(symbol, &op); !is_new) {
    source_->Fail(op.offset, Format("@{} is already defined on line {}", symbol,
                                    source_->LocationOf(other->second->offset).line));
  }
  functions_.push_back(&op);
  NoteAccesses(op);
}

void ModuleIndex::IndexValue(const syntax::Op& op, Scope& scope) {
  StaticValue& value = values_.emplace_back(&op);
  for (const syntax::Value& operand : op.operands) value.operands.push_back(Find(scope, operand));
  if (FormOf(op.name) == Form::kObject && op.regions.size() == 1) {
    for (const syntax::Op& slot : op.regions[0].ops) {
      if (slot.operands.size() != 1) continue;
      value.slots[NameIn(slot, {"name"})] = Find(scope, slot.operands[0]);
    }
    root_ = &value;  // An object is defined before any that holds it.
  }
  scope[op.results[0].name] = &value;
}

void ModuleIndex::NoteAccesses(const syntax::Op& op) {
  const Form form = FormOf(op.name);
  const bool assigns = form == Form::kSetAttr || form == Form::kSetGlobal;
  if (assigns || form == Form::kGetAttr || form == Form::kGetGlobal) {
    (assigns ? assigned_ : read_).insert(NameIn(op, {"name", "global", "slot"}));
  }
  for (const syntax::Region& region : op.regions) {
    for (const syntax::Op& inner : region.ops) NoteAccesses(inner);
  }
}

StaticValue* ModuleIndex::Find(const Scope& scope, const syntax::Value& use) const {
  const auto found = scope.find(use.name);
  if (found == scope.end()) source_->Fail(use.offset, Format("%{} is not defined", use.name));
  return found->second;
}

void ModuleIndex::SetVariable(const std::string& path, StaticValue* value) {
  variables_[path] = value;
  value->paths.push_back(path);
}

void ModuleIndex::NameSlots(const StaticValue& object) {
  for (const auto& [slot, value] : object.slots) {
    SetVariable(PathOf(object, slot), value);
    if (value->paths.size() == 1) NameSlots(*value);
  }
}

std::string ModuleIndex::PathOf(const StaticValue& object, const std::string& slot) {
  return object.paths.empty() || object.paths[0].empty() ? slot : object.paths[0] + "." + slot;
}

bool ModuleIndex::IsAssigned(const std::string& path) const { return Mentions(assigned_, path); }

bool ModuleIndex::IsRead(const std::string& path) const { return Mentions(read_, path); }

std::string ModuleIndex::NameIn(const syntax::Op& op,
                                std::initializer_list<std::string_view> attributes) const {
  for (const std::string_view attribute : attributes) {
    const auto found = op.attributes.find(attribute);
    if (found != op.attributes.end()) return Scanner(*source_, found->second).Symbol();
  }
  source_->Fail(op.offset, Format("{} lacks its '{}'", op.name, *attributes.begin()));
}

const syntax::Op& ModuleIndex::Function(const std::string& symbol, const syntax::Op& user) const {
  const auto found = symbols_.find(symbol);
  if (found == symbols_.end()) source_->Fail(user.offset, Format("@{} is not defined", symbol));
  return *found->second;
}

const syntax::Op& ModuleIndex::Method(const StaticValue& object, const std::string& name,
                                      const syntax::Op& user) const {
  const std::string type = object.op->results[0].declared().value_or(Type()).text;
  if (const auto found = classes_.find(type); found != classes_.end()) {
    for (const syntax::Region& members : found->second->regions) {
      for (const syntax::Op& member : members.ops) {
        if (member.name == "torch.method" && NameIn(member, {"name"}) == name) {
          return Function(NameIn(member, {"function"}), member);
        }
      }
    }
  }
  source_->Fail(user.offset, Format("{} has no method '{}'", type, name));
}

}  // namespace difftest::mlir
