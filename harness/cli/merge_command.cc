#include <ostream>

#include "harness/cli/commands.h"
#include "harness/cli/summary.h"
#include "harness/text.h"
#include "ir/files/file.h"

namespace difftest::harness {

namespace {

ExitStatus Check(const Json& campaigns) {
  ExitStatus status = campaigns.empty() ? ExitStatus::kUndecided : ExitStatus::kAgree;
  for (const Json& campaign : campaigns) {
    if (IsFailure(campaign["verdict"])) return ExitStatus::kDiverge;
    if (campaign["verdict"] != "agree" || !campaign["gaps"].empty() ||
        !LackingShards(campaign).empty())
      status = ExitStatus::kUndecided;
  }
  return status;
}

}  // namespace

ExitStatus MergeCommand(const Arguments& arguments, const Console& console) {
  if (arguments.operands.empty()) throw InputError("give the stores to merge; see --help");
  // Before the work, so that a bad one leaves no new store behind.
  for (const std::string& path : arguments.operands) {
    if (!Exists(path))
      throw InputError(path, "there is no such store; --db names the one to merge into");
    static_cast<void>(Store(path, Access::kRead));
  }
  Json merged = {{"format", 1}};
  merged.update(Store(arguments.database).Merge(arguments.operands));
  for (const Json& campaign : merged["campaigns"]) {
    if (const std::string lack = LackingShards(campaign); !lack.empty())
      Warn(console, {Format("campaign:{} is not whole: {}", Text(campaign["id"]), lack)});
  }
  if (arguments.Has("check") && merged["campaigns"].empty())
    Warn(console, {"there is no campaign to check"});
  const ExitStatus status =
      arguments.Has("check") ? Check(merged["campaigns"]) : ExitStatus::kAgree;
  if (arguments.json) {
    *console.out << Dump(merged);
    return status;
  }

  std::vector<std::string> added;
  for (const auto& [kind, count] : merged["added"].items()) {
    if (count > 0) added.push_back(Count(count, kind.substr(0, kind.size() - 1)));
  }
  *console.out << Printable(Format("Merged {} into {}, which adds {}.\n",
                                   Count(arguments.operands.size(), "store"), arguments.database,
                                   Abridge(added)));
  for (const Json& campaign : merged["campaigns"]) {
    if (campaign["shards"] != 1 || arguments.Has("check"))
      *console.out << "\n"
                   << SummarizeCampaign(campaign, HintsOf(arguments, console), console.color);
  }
  return status;
}

}  // namespace difftest::harness
