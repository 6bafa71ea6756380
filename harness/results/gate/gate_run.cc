#include <algorithm>

#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/engines/live.h"
#include "harness/results/fuzzing.h"
#include "harness/results/gate/gate.h"
#include "harness/runs/campaign/plan.h"
#include "harness/runs/model.h"
#include "ir/format.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

class GateRun {
 public:
  GateRun(const GateRecipe& recipe, std::string database, const Host& host)
      : given_(recipe),
        database_(std::move(database)),
        host_(&host),
        path_(recipe.config.empty() ? kUsualConfig : recipe.config),
        config_(ReadGateConfig(path_)),
        subject_(recipe.subject.empty() ? config_.subject : recipe.subject),
        gate_(config_.known) {
    if (IsDump(subject_))
      throw InputError(
          Format("'{}' cannot run the gate's cases; give a dump as the subject of its [[model]]",
                 subject_));
    // One that cannot start is one error, not many.
    MakeLiveSubject(subject_, {}, recipe.timeout);
    if (!config_.fuzz && (recipe.seed || recipe.cases))
      throw InputError(path_, "it has no [fuzz] section for --seed or --cases to change");
    Words names(config_.cases.begin(), config_.cases.end());
    for (const GateConfig::Model& model : config_.models) names.push_back(model.name);
    if (config_.fuzz) names.emplace_back("fuzz");
    if (!recipe.only.empty() &&
        std::ranges::none_of(names, [&](const std::string& name) { return IsChosen(name); }))
      throw InputError(path_, Format("no check has '{}' in its name{}", recipe.only,
                                     Suggestion(recipe.only, names)));
    static_cast<void>(Store(database_));  // Before the work, so that a bad path wastes none.
  }

  GateRecord Run() {
    const Clock::time_point start = Clock::now();
    OptionList command;
    given_.ListOptions(command);
    GateRecord gate = {
        {}, subject_, path_, command.AsWords(), config_.profile.tolerances, DescribeEnvironment()};

    for (const std::filesystem::path& folder : config_.cases) RunCase(folder);
    for (const GateConfig::Model& model : config_.models) RunListedModel(model);
    if (config_.fuzz && IsChosen("fuzz")) RunFuzzer(*config_.fuzz);

    const bool is_whole = given_.only.empty() && !given_.seed && !given_.cases;
    if (is_whole) WarnOfIdleTolerances();
    if (!subjects_.empty()) gate.subject = Abridge({subjects_.begin(), subjects_.end()}, 3);
    gate.checks = gate_.Finish(is_whole);
    gate.seconds = SecondsSince(start);
    return gate;
  }

 private:
  bool IsChosen(const std::string& name) const {
    return name.find(given_.only) != std::string::npos;
  }

  void Complete(SubjectRecipe& subject, DataRecipe& data) const {
    if (subject.given_name.empty() && subject_ != "engine") subject.given_name = subject_;
    if (config_.profile != Profile()) subject.config = path_;
    subject.threads = given_.threads;
    subject.timeout = given_.timeout;
    if (!IsDump(subject.name())) subject.repeat = given_.repeat;
    data.limits = given_.limits;
    Trust(subject.name());
  }

  // One bad file must not hide what the others show.
  void Attempt(const std::string& kind, const std::string& name,
               const std::function<void()>& work) {
    host_->show_progress(Format("{} {}", kind, name));
    try {
      work();
    } catch (const UnsupportedError& error) {
      gate_.Add({kind, name, Check::Status::kUnsupported, error.what()});
    } catch (const InputError& error) {
      gate_.Add({kind, name, Check::Status::kError, error.what()});
    } catch (const HarnessFailure& failure) {
      gate_.Add({kind, name, Check::Status::kError, failure.cause});
    }
  }

  RunRecord JudgeAndRecord(RunRecipe recipe, const RunExtras& extras) {
    Complete(recipe.subject, recipe.data);
    RunRecord run = Model(recipe, *host_).Judge(extras);
    Store(database_).AddRun(run);
    subjects_.insert(run.subject);
    for (const OpResult& row : run.ops) ops_.insert(row.op);
    return run;
  }

  void RunCase(const std::string& folder) {
    Attempt("case", folder, [&] {
      const CaseFolder contents = ReadCaseFolder(folder);
      // A known one is needed to tell what is new in the rest.
      if (!IsChosen(folder) && contents.known.empty()) return;
      const Clock::time_point start = Clock::now();
      RunRecipe recipe;
      recipe.model = folder;
      const RunRecord run = JudgeAndRecord(recipe, {});
      gate_.AddCase(folder, contents, run, SecondsSince(start));
    });
  }

  void RunListedModel(const GateConfig::Model& model) {
    if (!IsChosen(model.name)) return;
    Attempt("model", model.name, [&] {
      const Clock::time_point start = Clock::now();
      const RunRecord run = JudgeAndRecord(model.recipe, {.measures_drift = true});
      for (const std::string& warning : run.warnings)
        host_->warn(Format("{}: {}", model.name, warning));
      gate_.AddRun("model", model.name, run, SecondsSince(start));
    });
  }

  void RunFuzzer(FuzzRecipe recipe) {
    if (given_.cases) recipe.cases = given_.cases;
    if (given_.seed) recipe.data.seed = given_.seed;
    Attempt("fuzz", "fuzz", [&] {
      Complete(recipe.subject, recipe.data);
      const CampaignRecord campaign = Fuzz(recipe, database_, CampaignRole::kPartOfGate, *host_);
      Store(database_).End(campaign);
      subjects_.insert(subject_);
      for (const OpCounts& op : campaign.ops) ops_.insert(op.op);
      gate_.AddCampaign(campaign, LackingOps(PlanOf(recipe)), config_.may_decline_cases);
    });
  }

  void WarnOfIdleTolerances() const {
    for (const reference::Tolerance& tolerance : config_.profile.tolerances) {
      if (std::ranges::any_of(ops_,
                              [&](const std::string& op) { return SelectsOp(tolerance.op, op); }))
        continue;
      host_->warn(Format("{}: the tolerance for '{}' fits no op that ran{}", path_, tolerance.op,
                         Suggestion(tolerance.op, {ops_.begin(), ops_.end()})));
    }
  }

  GateRecipe given_;
  std::string database_;
  const Host* host_;
  std::string path_;
  GateConfig config_;
  std::string subject_;
  Gate gate_;
  std::set<std::string> ops_;
  std::set<std::string> subjects_;  // Those that ran.
};

}  // namespace

void GateRecipe::ListOptions(OptionList& list) {
  list.Add("config", config);
  list.Add("subject", subject);
  list.Add("only", only);
  list.Add("seed", seed, 0, kLargestSeed);
  list.Add("cases", cases, 1, kMostCases);
  list.Add("threads", threads, 1, kMaxThreads);
  list.Add("timeout", timeout, 0.1, kMostSeconds);
  list.Add("repeat", repeat, 1, kMostRepeats);
  list.Add("max", limits);
}

GateRecord RunGate(const GateRecipe& recipe, const std::string& database, const Host& host) {
  return GateRun(recipe, database, host).Run();
}

}  // namespace difftest::harness
