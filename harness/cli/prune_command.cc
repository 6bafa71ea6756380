#include <ostream>

#include "harness/cli/commands.h"
#include "harness/text.h"
#include "ir/error.h"

namespace difftest::harness {

ExitStatus PruneCommand(const Arguments& arguments, const Console& console) {
  if ((!arguments.keep && !arguments.Has("before")) || !arguments.operands.empty())
    throw InputError("say what to delete, with --keep N, --before DATE or both; see --help");
  const Json deleted =
      Store(ExistingStore(arguments)).Prune(arguments.keep, arguments.Get("before"));
  *console.out << (arguments.json
                       ? Dump({{"format", 1}, {"deleted", deleted}})
                       : Format("Deleted {}, {}, {} and {}.\n", Count(deleted["runs"], "run"),
                                Count(deleted["campaigns"], "campaign"),
                                Count(deleted["gates"], "gate"),
                                Count(deleted["findings"], "finding")));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
