#include "harness/cli/recall.h"
#include "harness/files/case_folder.h"

namespace difftest::harness {

ExitStatus ReplayCommand(const Arguments& arguments, const Console& console) {
  const std::optional<Id> id = IdOrPath(arguments, "ID or case");
  if (!id && !IsCaseFolder(arguments.operand()))
    throw InputError(arguments.operand(), "this is no ID, and no folder with a case.toml");
  if (!id) return RunCommand(ArgumentsOfCase(arguments.operand(), "engine", arguments), console);
  Arguments again;
  {
    Store store(ExistingStore(arguments));  // It cannot stay open across a fork.
    const Json record = store.Get(*id);
    again = id->kind == Id::Kind::kRun ? ArgumentsOfRun(store, record, arguments)
                                       : ArgumentsOfFinding(store, record, arguments, true);
  }
  return RunCommand(again, console);
}

}  // namespace difftest::harness
