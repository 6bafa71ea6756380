#include <algorithm>
#include <set>

#include "fuzz/op_table.h"
#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "ir/format.h"
#include "ir/ggml/ops.h"
#include "ir/op_name.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

struct OpSupport {
  std::string op;
  bool in_engine, in_reference, has_bound, is_fuzzed, is_core;
  std::string left_out;  // Why, if it is of core ATen and inference has no use for it.

  bool is_whole() const { return in_engine && in_reference && has_bound && is_fuzzed; }
};

void ListFields(Fields& fields, OpSupport& support) {
  fields("op", support.op);
  fields("engine", support.in_engine);
  fields("reference", support.in_reference);
  fields("bound", support.has_bound);
  fields("fuzzed", support.is_fuzzed);
  fields("core", support.is_core);
  fields.OrNull("left_out", support.left_out);
}

std::vector<OpSupport> SupportOf(const Words& wanted, bool only_core) {
  std::map<std::string, std::string_view> core;
  for (const reference::CoreOp& op : reference::CoreOps()) core[op.name] = op.left_out_as;
  // The engine also answers to some overloads that PyTorch does not have.
  std::set<std::string> names = subject::Ops();
  std::erase_if(names, [](const std::string& name) { return !reference::Supports(name); });
  for (const fuzz::OpRow& row : fuzz::AllOps()) {
    // Only llama.cpp has ggml's, so they are listed only if they are asked for.
    if (!wanted.empty() || !ggml::IsGgmlOp(row.name)) names.insert(row.name);
  }
  for (const auto& [name, left_out_as] : core) names.insert(name);

  std::vector<OpSupport> ops;
  for (const std::string& name : names) {
    const auto selects = [&](const std::string& pattern) { return SelectsOp(pattern, name); };
    const bool is_core = core.contains(name);
    if ((only_core && !is_core) || (!wanted.empty() && std::ranges::none_of(wanted, selects)))
      continue;
    ops.push_back({name, subject::Supports(name), reference::Supports(name),
                   reference::HasBound(name), fuzz::FindOp(name) != nullptr, is_core,
                   std::string(is_core ? core.at(name) : "")});
  }
  if (ops.empty()) throw InputError(Format("no op is called {}", Join(wanted, " or ")));
  return ops;
}

std::string DescribeSupport(const std::vector<OpSupport>& ops) {
  constexpr std::string_view kLine = "{:52}{:11}{:11}{:11}{:11}{}";
  const auto cell = [](bool holds) { return holds ? "yes" : "-"; };
  std::string text = Format(kLine, "op", "engine", "reference", "bound", "fuzzed", "core ATen\n");
  for (const OpSupport& x : ops) {
    const std::string note = x.left_out.empty() ? "yes" : "left out: " + x.left_out;
    text += Format(kLine, x.op + " ", cell(x.in_engine), cell(x.in_reference), cell(x.has_bound),
                   cell(x.is_fuzzed), x.is_core ? note : "");
    text.replace(text.find_last_not_of(' ') + 1, std::string::npos, "\n");
  }
  const auto count = [&](const auto& holds) { return std::ranges::count_if(ops, holds); };
  text += Format("\n{} of {} have all four", count(&OpSupport::is_whole), Count(ops.size(), "op"));
  if (count(&OpSupport::is_core) == 0) return text + ".\n";
  return text + Format(", and so do {} of the {} in core ATen, which leaves out {}.\n",
                       count([](const OpSupport& x) { return x.is_core && x.is_whole(); }),
                       count(&OpSupport::is_core),
                       count([](const OpSupport& x) { return !x.left_out.empty(); }));
}

}  // namespace

ExitStatus OpsCommand(Invocation& cli) {
  Words wanted;
  bool only_core = false;
  cli.options().Add("op", wanted);
  cli.options().Add("core", only_core);
  const GivenWords& given = cli.Parse({"json"});

  if (!given.operands.empty())
    throw InputError("`ops` takes no operand; `inspect MODEL` lists a model's ops");
  const std::vector<OpSupport> ops = SupportOf(SplitAll(wanted), only_core);
  cli.Print(Json{{"format", 1}, {"ops", ToJson(ops)}}, DescribeSupport(ops));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
