#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "ir/format.h"

namespace difftest::harness {

ExitStatus PruneCommand(Invocation& cli) {
  std::optional<int64_t> keep;
  std::string before;
  cli.options().Add("keep", keep, 1, 1'000'000'000);
  cli.options().Add("before", before);
  const GivenWords& given = cli.Parse({"db", "json"});

  CheckDate("before", before);
  if ((!keep && before.empty()) || !given.operands.empty())
    throw InputError("say what to delete, with --keep N, --before DATE or both; see --help");
  const Totals deleted = cli.ExistingStore(Access::kWrite).Prune(keep, before);
  cli.Print(Json{{"format", 1}, {"deleted", ToJson(deleted)}},
            Format("Deleted {}, {}, {} and {}.\n", Count(deleted.runs, "run"),
                   Count(deleted.campaigns, "campaign"), Count(deleted.gates, "gate"),
                   Count(deleted.findings, "finding")));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
