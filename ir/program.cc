#include "ir/program.h"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <set>

#include "ir/format.h"
#include "ir/op_name.h"
#include "ir/scanner.h"

namespace difftest {
namespace {

void Walk(const Function& function, const Block& block, const OpVisitor& visit) {
  for (const Op& op : block.ops) {
    visit(function, op);
    for (const Block& region : op.regions) Walk(function, region, visit);
  }
}

// Marks what can run more than once: loop bodies, and functions on their second call.
class RepeatFinder {
 public:
  explicit RepeatFinder(Program& program) : program_(&program) {}

  void Visit(Function& function, const Block& block, bool repeats) {
    for (const Op& op : block.ops) {
      for (const ValueId result : op.results) function.values[result].repeats |= repeats;
      for (const Block& region : op.regions) {
        Visit(function, region, repeats || op.kind == OpKind::kLoop);
      }
      if (op.kind == OpKind::kCall) VisitCallee(op.target, repeats);
    }
  }

 private:
  void VisitCallee(size_t index, bool repeats) {
    const int calls = ++calls_[index];
    Function& callee = program_->functions[index];
    if (calls <= 2) Visit(callee, callee.body, repeats || calls == 2);
  }

  Program* program_;
  std::map<size_t, int> calls_;
};

}  // namespace

bool WritesInPlace(std::string_view op_name) {
  const std::string_view stem = StemOf(op_name);
  return stem.ends_with('_') && !stem.ends_with("__");
}

std::optional<size_t> Op::FindOperand(std::string_view operand_name) const {
  const auto found = std::ranges::find(operand_names, operand_name);
  if (found == operand_names.end()) return std::nullopt;
  return found - operand_names.begin();
}

std::vector<const Function*> Program::Entries() const {
  std::vector<const Function*> entries;
  for (const Function& function : functions) {
    if (function.is_entry) entries.push_back(&function);
  }
  return entries;
}

const Function& Program::Entry(std::string_view name) const {
  const std::vector<const Function*> entries = Entries();
  if (name.empty() && entries.size() == 1) return *entries.front();
  std::string choices;
  for (const Function* entry : entries) {
    if (entry->name == name) return *entry;
    choices += (choices.empty() ? "" : ", ") + entry->name;
  }
  throw InputError(
      path, name.empty() ? Format("choose one of the entry functions: {}", choices)
                         : Format("no entry function is called '{}'; there is: {}", name, choices));
}

void ForEachOp(const Function& function, const OpVisitor& visit) {
  Walk(function, function.body, visit);
}

void ForEachReachableOp(const Program& program, const Function& entry, const OpVisitor& visit) {
  std::vector<const Function*> queue = {&entry};
  std::set<size_t> seen;
  for (size_t i = 0; i < queue.size(); ++i) {
    ForEachOp(*queue[i], [&](const Function& function, const Op& op) {
      visit(function, op);
      if (op.kind == OpKind::kCall && seen.insert(op.target).second) {
        queue.push_back(&program.functions[op.target]);
      }
    });
  }
}

void AssignKeys(Program& program) {
  struct Latest {
    const Function* function;
    Value* value;
    bool is_in_several = false;
  };
  size_t count = 0;
  for (const Function& function : program.functions) count += function.values.size();
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<std::string_view, Latest> by_name(count, &memory);
  std::vector<const Latest*> entries;
  entries.reserve(count);
  for (Function& function : program.functions) {
    for (Value& value : function.values) {
      Latest& latest = by_name.try_emplace(value.name, &function, &value).first->second;
      // Sibling regions may reuse a name.
      value.repeats = latest.function == &function && latest.value != &value;
      latest.value->repeats |= value.repeats;
      latest = {&function, &value, latest.is_in_several || latest.function != &function};
      entries.push_back(&latest);
    }
  }
  for (size_t i = 0; Function& function : program.functions) {
    for (Value& value : function.values)
      value.key =
          entries[i++]->is_in_several ? Concatenate({function.name, "/", value.name}) : value.name;
  }
  for (Function& function : program.functions) {
    if (function.is_entry) RepeatFinder(program).Visit(function, function.body, false);
  }
}

std::string KeyCounter::Next(const Value& value) {
  return value.repeats ? Format("{}@{}", value.key, runs_[value.key]++) : value.key;
}

}  // namespace difftest
