#include <algorithm>
#include <ranges>
#include <set>

#include "harness/engines/dump_binding.h"
#include "ir/format.h"
#include "ir/onnx/reader.h"

namespace difftest::harness {
namespace {

bool IsWithin(std::string_view module, std::string_view outer) {
  return module.starts_with(outer) &&
         (module.size() == outer.size() || module[outer.size()] == '.');
}

// By value: the modules whose operators read it, also through lists and casts. The empty path
// stands for the function itself.
std::map<ValueId, std::set<std::string>> ReadersOf(const Program& program, const Function& function,
                                                   const std::vector<const Op*>& ops) {
  std::map<ValueId, std::set<std::string>> readers;
  for (const ValueId id : function.body.results) readers[id].insert("");
  const auto is_data = [&](ValueId id) {
    const Type& type = function.values[id].type;
    return type.is_tensor() || type.text.find("tensor") != std::string::npos;
  };
  for (const Op* op : ops | std::views::reverse) {
    std::set<std::string> modules;
    // One that gives no tensor only asks for a size, or checks one.
    if (op->kind == OpKind::kOperator && std::ranges::any_of(op->results, is_data))
      modules.insert(ModuleOf(program, *op));
    for (const ValueId id : op->results) {
      if (op->kind != OpKind::kOperator) modules.insert(readers[id].begin(), readers[id].end());
    }
    for (const ValueId id : op->operands) readers[id].insert(modules.begin(), modules.end());
  }
  return readers;
}

Candidates OutputsOfNodes(const Function& function, const std::vector<const Op*>& ops) {
  Candidates outputs;
  for (const Op* op : ops) {
    for (size_t i = 0; !op->origin.empty() && i < op->results.size(); ++i) {
      const Value* value = &function.values[op->results[i]];
      if (i == 0) outputs[op->origin].values.push_back(value);
      outputs[Format("{}:{}", op->origin, i)].values.push_back(value);
    }
  }
  return outputs;
}

bool AddLeaves(const Function& function, const std::vector<ValueId>& ids,
               std::vector<const Value*>& leaves) {
  return std::ranges::all_of(ids, [&](ValueId id) {
    const Value& value = function.values[id];
    if (value.type.kind != Type::Kind::kList && value.type.kind != Type::Kind::kTuple) {
      if (value.type.text != "!torch.none") leaves.push_back(&value);
      return true;
    }
    const auto pack = std::ranges::find_if(function.body.ops, [&](const Op& op) {
      return op.kind == OpKind::kPack && op.results[0] == id;
    });
    return pack != function.body.ops.end() && AddLeaves(function, pack->operands, leaves);
  });
}

}  // namespace

std::string ModuleOf(const Program& program, const Op& op) {
  if (onnx::IsFromFile(program)) return op.origin;
  // It is "PATH at FILE:LINE", or one of the two.
  const std::string first = op.origin.substr(0, op.origin.rfind(" at "));
  return first.find(':') == std::string::npos ? first : "";
}

Candidates OutputsOfModules(const Program& program, const Function& function) {
  std::vector<const Op*> ops;
  ForEachOp(function, [&](const Function&, const Op& op) { ops.push_back(&op); });
  if (onnx::IsFromFile(program)) return OutputsOfNodes(function, ops);

  auto readers = ReadersOf(program, function, ops);
  Candidates outputs;
  for (const Op* op : ops) {
    for (std::string module = ModuleOf(program, *op); !module.empty();) {
      const auto is_inside = [&](const std::string& reader) { return IsWithin(reader, module); };
      std::string path = module;
      const bool is_shared = std::erase(path, '*') > 0;
      outputs[path].is_shared = is_shared;
      for (const ValueId id : op->results) {
        if (function.values[id].type.is_tensor() && !std::ranges::all_of(readers[id], is_inside))
          outputs[path].values.push_back(&function.values[id]);
      }
      module.resize(module.find('.') == std::string::npos ? 0 : module.rfind('.'));
    }
  }
  return outputs;
}

std::vector<const Value*> OutputsInOrder(const Function& function) {
  std::vector<const Value*> outputs;
  if (!AddLeaves(function, function.body.results, outputs)) outputs.clear();
  return outputs;
}

}  // namespace difftest::harness
