#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

class PruneCommand : public Command {
 public:
  void ListOptions(OptionList& list) override {
    list.Add("keep", keep_, 1, 1'000'000'000);
    list.Add("before", before_);
    ListStore(list);
    ListJson(list);
  }

 protected:
  ExitStatus Run() override {
    CheckDate("before", before_);
    if ((!keep_ && before_.empty()) || !given().operands.empty())
      throw InputError("say what to delete, with --keep N, --before DATE or both; see --help");
    const Totals deleted = ExistingStore(Access::kWrite).Prune(keep_, before_);
    Print(Json{{"format", 1}, {"deleted", ToJson(deleted)}},
          Format("Deleted {}, {}, {} and {}.\n", Count(deleted.runs, "run"),
                 Count(deleted.campaigns, "campaign"), Count(deleted.gates, "gate"),
                 Count(deleted.findings, "finding")));
    return ExitStatus::kAgree;
  }

 private:
  std::optional<int64_t> keep_;
  std::string before_;
};

}  // namespace

std::unique_ptr<Command> NewPruneCommand() { return std::make_unique<PruneCommand>(); }

}  // namespace difftest::harness
