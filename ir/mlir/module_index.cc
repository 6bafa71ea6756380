#include "ir/mlir/module_index.h"

#include <format>

#include "ir/mlir/spellings.h"

namespace difftest::mlir {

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
        classes_[std::format("!torch.nn.Module<\"{}\">", NameIn(op, {"sym_name"}))] = &op;
        break;
      case Form::kGlobal:
        SetVariable(NameIn(op, {"sym_name"}), &values_.emplace_back(&op));
        break;
      case Form::kGlobalSlot:
      case Form::kSlotInitializer:
        if (op.attributes.contains("sym_name")) variables_.try_emplace(NameIn(op, {"sym_name"}));
        for (const syntax::Region& region : op.regions) {
          Scope inner;
          Index(region.ops, inner);
          if (region.ops.empty() || FormOf(region.ops.back().name) != Form::kYield) continue;
          for (const syntax::Value& first : region.ops.back().operands) {
            SetVariable(NameIn(op, {"sym_name"}), Find(inner, first));
          }
        }
        break;
      case Form::kInitializeSlots:
        for (const syntax::Value& first : op.operands) {
          if (!first.attributes.contains("name"))
            source_->Fail(op.offset, "only the custom form of this op is read");
          SetVariable(Scanner(*source_, first.attributes.at("name")).Symbol(), Find(scope, first));
        }
        break;
      default:
        if (op.results.size() == 1) IndexValue(op, scope);
    }
  }
}

void ModuleIndex::IndexFunction(const syntax::Op& op) {
  const std::string symbol = NameIn(op, {"sym_name"});
  if (const auto [other, is_new] = symbols_.emplace(symbol, &op); !is_new) {
    source_->Fail(op.offset, std::format("@{} is already defined on line {}; if the file holds "
                                         "several modules or dumps, keep one",
                                         symbol, source_->LocationOf(other->second->offset).line));
  }
  functions_.push_back(&op);
  NoteAssignments(op);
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

void ModuleIndex::NoteAssignments(const syntax::Op& op) {
  if (const Form form = FormOf(op.name); form == Form::kSetAttr || form == Form::kSetGlobal) {
    assigned_.insert(NameIn(op, {"name", "global", "slot"}));
  }
  for (const syntax::Region& region : op.regions) {
    for (const syntax::Op& inner : region.ops) NoteAssignments(inner);
  }
}

StaticValue* ModuleIndex::Find(const Scope& scope, const syntax::Value& use) const {
  const auto found = scope.find(use.name);
  if (found == scope.end()) source_->Fail(use.offset, std::format("%{} is not defined", use.name));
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

bool ModuleIndex::IsAssigned(const std::string& path) const {
  // SetAttr names only the slot. Which object it writes to is not known until it is imported.
  return assigned_.contains(path) || assigned_.contains(path.substr(path.rfind('.') + 1));
}

std::string ModuleIndex::NameIn(const syntax::Op& op,
                                std::initializer_list<std::string_view> attributes) const {
  for (const std::string_view attribute : attributes) {
    const auto found = op.attributes.find(attribute);
    if (found != op.attributes.end()) return Scanner(*source_, found->second).Symbol();
  }
  source_->Fail(op.offset, std::format("{} lacks its '{}'", op.name, *attributes.begin()));
}

const syntax::Op& ModuleIndex::Function(const std::string& symbol, const syntax::Op& user) const {
  const auto found = symbols_.find(symbol);
  if (found == symbols_.end())
    source_->Fail(user.offset, std::format("@{} is not defined", symbol));
  return *found->second;
}

const syntax::Op& ModuleIndex::Method(const StaticValue& object, const std::string& name,
                                      const syntax::Op& user) const {
  const std::string type = object.op->results[0].type.value_or(Type()).text;
  if (const auto found = classes_.find(type); found != classes_.end()) {
    for (const syntax::Region& members : found->second->regions) {
      for (const syntax::Op& member : members.ops) {
        if (member.name == "torch.method" && NameIn(member, {"name"}) == name) {
          return Function(NameIn(member, {"function"}), member);
        }
      }
    }
  }
  source_->Fail(user.offset, std::format("{} has no method '{}'", type, name));
}

}  // namespace difftest::mlir
