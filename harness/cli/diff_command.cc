#include <ranges>

#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/results/diff.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

std::string DescribeState(const std::optional<RowState>& state) {
  if (!state) return "not run";
  return Format("{}{}", Name(state->verdict),
                state->ratio ? Format(" ({:.2g})", *state->ratio) : "");
}

std::string DescribeItem(const NotCompared& x) { return Format("  {}: {}\n", x.what, x.why); }

std::string DescribeItem(const Change& x) {
  return Format("  {}{}\n{}",
                x.model.empty() ? "fuzzing: " + x.title
                                : Format("{}:{}: %{} = {}: {} -> {}", x.model, x.line, x.value,
                                         x.op, DescribeState(x.before), DescribeState(x.after)),
                x.finding ? Format(", finding {}", *x.finding) : "",
                x.cause.empty() ? "" : Format("    {}\n", Split(x.cause, ';')[0]));
}

template <typename Item>
std::string Section(std::string_view heading, const std::vector<Item>& items) {
  constexpr size_t kMost = 10;
  std::string text = items.empty() ? "" : Format("\n{}:\n", heading);
  for (const Item& item : items | std::views::take(kMost)) text += DescribeItem(item);
  if (items.size() > kMost)
    text += Format("  and {} more; --json lists them all\n", items.size() - kMost);
  return text;
}

}  // namespace

ExitStatus DiffCommand(Invocation& cli) {
  const Words& operands = cli.Parse({"db", "json"}).operands;
  if (operands.size() != 2)
    throw InputError(Format("give two runs, campaigns, gates or commits, not {}; see --help",
                            Abridge(operands)));
  const Difference diff = [&] {
    Store store = cli.ExistingStore(Access::kRead);
    return Diff(store, operands[0], operands[1]);
  }();
  const bool is_void = diff.compared == 0 && diff.added.empty() && diff.fixed.empty();
  std::string text = Format("From {} to {}: {}\n", diff.before, diff.after,
                            is_void ? "they have nothing in common"
                                    : Format("{} new, {} fixed, {} worse", diff.added.size(),
                                             diff.fixed.size(), diff.worse.size()));
  text += Section("New", diff.added) + Section("Worse", diff.worse) + Section("Fixed", diff.fixed) +
          Section("Not compared", diff.not_compared);
  if (!diff.added.empty())
    text += "\n" + ToText({{"see the first",
                            cli.hints().Command(
                                {"show", std::to_string(diff.added[0].finding.value_or(0))})}});
  cli.Print(diff, Printable(text));
  if (!diff.added.empty() || !diff.worse.empty()) return ExitStatus::kDiverge;
  return is_void ? ExitStatus::kUndecided : ExitStatus::kAgree;
}

}  // namespace difftest::harness
