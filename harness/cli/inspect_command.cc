#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/runs/recipe.h"
#include "ir/format.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

using Functions = std::vector<const Function*>;
using OpUses = std::map<std::string, int>;

std::string TypeText(const Type& type) {
  return type.shape && type.dtype ? Describe(*type.dtype, *type.shape) : type.text;
}

Json ValuesAsJson(const Function& function, const std::vector<ValueId>& ids) {
  Json list = Json::array();
  for (const ValueId id : ids)
    list.push_back(
        {{"name", function.values[id].name}, {"type", TypeText(function.values[id].type)}});
  return list;
}

Json ModelAsJson(const Program& program, const Functions& chosen, const OpUses& counts) {
  Json functions = Json::array();
  for (const Function* function : chosen) {
    functions.push_back({{"name", function->name},
                         {"line", function->location.line},
                         {"arguments", ValuesAsJson(*function, function->body.arguments)},
                         {"results", ValuesAsJson(*function, function->body.results)}});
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

std::string DescribeModel(const Program& program, const Functions& chosen, const OpUses& counts) {
  std::string text = program.path + "\n";
  for (const Function* function : chosen) {
    text += Format("\nFunction {} (line {})\n", function->name, function->location.line);
    for (const auto& [ids, label] :
         {std::pair(&function->body.arguments, "in"), {&function->body.results, "out"}}) {
      for (const ValueId id : *ids)
        text += Format("  {:4}{}: {}\n", label, function->values[id].name,
                       TypeText(function->values[id].type));
    }
  }
  text += "\nWeights\n" + DescribeWeights(program) + "\nOps\n";
  for (const auto& [op, count] : counts) {
    Words lacking;
    if (!subject::Supports(op)) lacking.emplace_back("our engine");
    if (!reference::Supports(op)) lacking.emplace_back("LibTorch");
    text += Format("  {:5} {}{}\n", count, op,
                   lacking.empty() ? "" : Format("  (not in {})", Join(lacking, " or ")));
  }
  return Printable(text);
}

}  // namespace

ExitStatus InspectCommand(Invocation& cli) {
  DataRecipe data;
  cli.options().Add("weights", data.weights);
  cli.options().Add("module", data.module);
  cli.options().Add("function", data.function);
  cli.options().Add("max", data.limits);
  const GivenWords& given = cli.Parse({"json"});

  const Program program = data.ReadModel(given.operand());
  const Functions chosen = ChooseFunctions(program, data.function);
  OpUses counts;
  for (const Function* function : chosen) {
    ForEachReachableOp(program, *function, [&](const Function&, const Op& op) {
      if (op.kind == OpKind::kOperator) ++counts[op.name];
    });
  }
  cli.Print(ModelAsJson(program, chosen, counts), DescribeModel(program, chosen, counts));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
