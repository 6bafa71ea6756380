#include <map>
#include <nlohmann/json.hpp>

#include "harness/cli/commands.h"
#include "harness/json.h"
#include "harness/record.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

Json DescribeValues(const Function& function, const std::vector<ValueId>& ids) {
  Json list = Json::array();
  for (const ValueId id : ids) {
    const Value& value = function.values[id];
    const Type& type = value.type;
    list.push_back(
        {{"name", value.name},
         {"type", type.shape && type.dtype ? Describe(*type.dtype, *type.shape) : type.text}});
  }
  return list;
}

Json Inspect(const Program& program, const std::string& function_name) {
  Json functions = Json::array();
  std::map<std::string, int> counts;
  for (const Function* function : ChooseFunctions(program, function_name)) {
    functions.push_back({{"name", function->name},
                         {"line", function->location.line},
                         {"arguments", DescribeValues(*function, function->body.arguments)},
                         {"results", DescribeValues(*function, function->body.results)}});
    ForEachReachableOp(program, *function, [&](const Function&, const Op& op) {
      if (op.kind == OpKind::kOperator) ++counts[op.name];
    });
  }
  Json weights = Json::array();
  for (const Weight& weight : program.weights) {
    weights.push_back({{"name", weight.name()},
                       {"dtype", Name(weight.dtype)},
                       {"shape", weight.shape},
                       {"present", weight.data.defined()}});
  }
  Json ops = Json::array();
  for (const auto& [name, count] : counts) {
    ops.push_back({{"op", name},
                   {"count", count},
                   {"engine", subject::Supports(name)},
                   {"reference", reference::Supports(name)}});
  }
  return {{"format", 1},
          {"model", program.path},
          {"model_sha256", program.sha256},
          {"functions", functions},
          {"weights", weights},
          {"ops", ops}};
}

std::string DescribeWeights(const Program& program) {
  std::string text;
  for (const bool present : {true, false}) {
    std::vector<std::string> names;
    int64_t elements = 0;
    for (const Weight& weight : program.weights) {
      if (weight.data.defined() != present) continue;
      names.push_back(weight.name());
      elements += ElementCount(weight.shape);
    }
    if (names.empty()) continue;
    text += Format("  {} {} ({} values): {}\n", names.size(),
                   present ? "in the file" : "to give with --weights, or be made up", elements,
                   Abridge(names, 3));
  }
  return text.empty() ? "  none\n" : text;
}

std::string ToText(const Program& program, const Json& model) {
  std::string text = program.path + "\n";
  for (const Json& function : model["functions"]) {
    text += Format("\nFunction {} (line {})\n", function["name"].get<std::string>(),
                   function["line"].get<int>());
    for (const auto& [key, label] : {std::pair("arguments", "in"), std::pair("results", "out")}) {
      for (const Json& value : function[key]) {
        text += Format("  {:4}{}: {}\n", label, value["name"].get<std::string>(),
                       value["type"].get<std::string>());
      }
    }
  }
  text += "\nWeights\n" + DescribeWeights(program) + "\nOps\n";
  for (const Json& op : model["ops"]) {
    std::vector<std::string> lacking;
    if (!op["engine"].get<bool>()) lacking.emplace_back("our engine");
    if (!op["reference"].get<bool>()) lacking.emplace_back("LibTorch");
    text += Format("  {:5} {}{}\n", op["count"].get<int>(), op["op"].get<std::string>(),
                   lacking.empty() ? "" : Format("  (not in {})", Join(lacking, " or ")));
  }
  return Printable(text);
}

}  // namespace

ExitStatus InspectCommand(const Arguments& arguments, const Console& console) {
  const Program program = arguments.ReadModel(arguments.operand());
  const Json model = Inspect(program, arguments.Get("function"));
  *console.out << (arguments.json ? Dump(model) : ToText(program, model));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
