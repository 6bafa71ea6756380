#include <algorithm>
#include <nlohmann/json.hpp>

#include "fuzz/op_table.h"
#include "harness/cli/commands.h"
#include "harness/json.h"
#include "harness/text.h"
#include "ir/format.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

Json Matrix(const Arguments& arguments) {
  std::map<std::string, std::string_view> core;
  for (const reference::CoreOp& op : reference::CoreOps()) core[op.name] = op.left_out_as;
  // The engine also answers to some overloads that PyTorch does not have.
  std::set<std::string> names = subject::Ops();
  std::erase_if(names, [](const std::string& name) { return !reference::Supports(name); });
  for (const fuzz::OpRow& row : fuzz::AllOps()) names.insert(row.name);
  for (const auto& [name, left_out_as] : core) names.insert(name);

  Json ops = Json::array();
  for (const std::string& name : names) {
    const auto selects = [&](const std::string& pattern) { return SelectsOp(pattern, name); };
    if ((arguments.Has("core") && !core.contains(name)) ||
        (!arguments.ops.empty() && std::ranges::none_of(arguments.ops, selects)))
      continue;
    ops.push_back(
        {{"op", name},
         {"engine", subject::Supports(name)},
         {"reference", reference::Supports(name)},
         {"bound", reference::HasBound(name)},
         {"fuzzed", fuzz::FindOp(name) != nullptr},
         {"core", core.contains(name)},
         {"left_out", TextOrNull(std::string(core.contains(name) ? core.at(name) : ""))}});
  }
  if (ops.empty()) throw InputError(Format("no op is called {}", Join(arguments.ops, " or ")));
  return ops;
}

std::string ToText(const Json& ops) {
  const auto line = [](const std::string& op, const std::vector<std::string>& cells,
                       const std::string& note) {
    std::string text = Format("{:52}", op + " ");
    for (const std::string& cell : cells) text += Format("{:11}", cell);
    text += note;
    return text.substr(0, text.find_last_not_of(' ') + 1) + "\n";
  };
  const std::vector<std::string> columns = {"engine", "reference", "bound", "fuzzed"};
  std::string text = line("op", columns, "core ATen");
  std::map<std::string, int> counts;
  for (const Json& op : ops) {
    std::vector<std::string> cells;
    for (const std::string& column : columns) cells.emplace_back(op[column] == true ? "yes" : "-");
    const bool is_whole = std::ranges::count(cells, "-") == 0;
    const bool is_left_out = !op["left_out"].is_null();
    counts["whole"] += is_whole ? 1 : 0;
    counts["core"] += op["core"] == true ? 1 : 0;
    counts["whole core"] += op["core"] == true && is_whole ? 1 : 0;
    counts["left out"] += is_left_out ? 1 : 0;
    const std::string note = is_left_out ? "left out: " + Text(op["left_out"]) : "yes";
    text += line(Text(op["op"]), cells, op["core"] == true ? note : "");
  }
  text += Format("\n{} of {} have all four", counts["whole"], Count(ops.size(), "op"));
  if (counts["core"] == 0) return text + ".\n";
  return text + Format(", and so do {} of the {} in core ATen, which leaves out {}.\n",
                       counts["whole core"], counts["core"], counts["left out"]);
}

}  // namespace

ExitStatus OpsCommand(const Arguments& arguments, const Console& console) {
  if (!arguments.operands.empty())
    throw InputError("`ops` takes no operand; `inspect MODEL` lists a model's ops");
  const Json ops = Matrix(arguments);
  *console.out << (arguments.json ? Dump({{"format", 1}, {"ops", ops}}) : ToText(ops));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
