#include <algorithm>
#include <ostream>

#include "harness/cli/commands.h"
#include "harness/text.h"
#include "harness/triage/diff.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

std::string State(const Json& state) {
  if (state.is_null()) return "not run";
  return Text(state["verdict"]) +
         (state["ratio"].is_null() ? "" : Format(" ({:.2g})", NumberOf(state["ratio"])));
}

std::string Changes(std::string_view heading, const Json& changes) {
  constexpr size_t kMost = 10;
  if (changes.empty()) return "";
  std::string text = Format("\n{}:\n", heading);
  for (size_t i = 0; i < std::min(changes.size(), kMost); ++i) {
    const Json& x = changes[i];
    if (x.contains("why")) {
      text += Format("  {}: {}\n", Text(x["what"]), Text(x["why"]));
      continue;
    }
    text += x["model"].is_null()
                ? Format("  fuzzing: {}", Text(x["title"]))
                : Format("  {}:{}: %{} = {}: {} -> {}", Text(x["model"]), Text(x["line"]),
                         Text(x["value"]), Text(x["op"]), State(x["before"]), State(x["after"]));
    text += x["finding"].is_null() ? "\n" : Format(", finding {}\n", Text(x["finding"]));
    if (!x["cause"].is_null()) text += Format("    {}\n", Split(Text(x["cause"]), ';')[0]);
  }
  return changes.size() > kMost
             ? text + Format("  and {} more; --json lists them all\n", changes.size() - kMost)
             : text;
}

}  // namespace

ExitStatus DiffCommand(const Arguments& arguments, const Console& console) {
  if (arguments.operands.size() != 2)
    throw InputError(Format("give two runs, campaigns, gates or commits, not {}; see --help",
                            Abridge(arguments.operands)));
  const Json diff = [&] {
    Store store(ExistingStore(arguments), Access::kRead);
    return Diff(store, arguments.operands[0], arguments.operands[1]);
  }();
  const bool is_void = diff["compared"] == 0 && diff["new"].empty() && diff["fixed"].empty();
  std::string text = Format("From {} to {}: {}\n", Text(diff["before"]), Text(diff["after"]),
                            is_void ? "they have nothing in common"
                                    : Format("{} new, {} fixed, {} worse", diff["new"].size(),
                                             diff["fixed"].size(), diff["worse"].size()));
  text += Changes("New", diff["new"]) + Changes("Worse", diff["worse"]) +
          Changes("Fixed", diff["fixed"]) + Changes("Not compared", diff["not_compared"]);
  if (!diff["new"].empty())
    text +=
        "\n" +
        ToText({{"see the first",
                 HintsOf(arguments, console).Command({"show", Text(diff["new"][0]["finding"])})}});
  *console.out << (arguments.json ? Dump(diff) : Printable(text));
  if (!diff["new"].empty() || !diff["worse"].empty()) return ExitStatus::kDiverge;
  return is_void ? ExitStatus::kUndecided : ExitStatus::kAgree;
}

}  // namespace difftest::harness
