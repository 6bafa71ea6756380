#include "harness/cli/command_table.h"
#include "harness/cli/judging_command.h"

namespace difftest::harness {
namespace {

class RunCommand : public JudgingCommand {
 public:
  void ListOptions(OptionList& list) override {
    recipe_.ListOptions(list);
    list.Add("save", save_);
    ListReports(list, {"report"});
    ListStore(list);
    ListJson(list);
  }

 protected:
  ExitStatus Run() override {
    recipe_.model = given().operand();
    return JudgeAndPrint(recipe_, save_);
  }

 private:
  RunRecipe recipe_;
  std::string save_;
};

}  // namespace

std::unique_ptr<Command> NewRunCommand() { return std::make_unique<RunCommand>(); }

}  // namespace difftest::harness
