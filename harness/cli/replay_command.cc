#include "harness/cli/command_table.h"
#include "harness/cli/judging_command.h"
#include "harness/cli/recall.h"
#include "harness/inputs/case_folder.h"

namespace difftest::harness {
namespace {

class ReplayCommand : public JudgingCommand {
 public:
  void ListOptions(OptionList& list) override {
    changes_.subject.ListOptions(list);
    list.Add("max", changes_.data.limits);
    list.Add("partial", changes_.data.is_partial);
    ListReports(list, {"report"});
    ListStore(list);
    ListJson(list);
  }

 protected:
  ExitStatus Run() override { return JudgeAndPrint(Recalled()); }

 private:
  RunRecipe Recalled() const {
    const std::optional<Id> id = IdOrPath(given(), "ID or case");
    if (!id && !IsCaseFolder(given().operand()))
      throw InputError(given().operand(), "this is no ID, and no folder with a case.toml");
    if (!id) return RecipeOfCase(given().operand(), "engine", changes_);
    Store store = ExistingStore(Access::kWrite);
    return id->kind == Id::Kind::kRun
               ? RecipeOfRun(store, store.GetRun(id->number), changes_)
               : RecipeOfFinding(store, store.GetFinding(id->number), changes_, true);
  }

  RunRecipe changes_;
};

}  // namespace

std::unique_ptr<Command> NewReplayCommand() { return std::make_unique<ReplayCommand>(); }

}  // namespace difftest::harness
