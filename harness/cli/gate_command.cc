#include <algorithm>
#include <chrono>

#include "harness/cli/live_line.h"
#include "harness/cli/model.h"
#include "harness/cli/summary.h"
#include "harness/exec/trust.h"
#include "harness/files/case_folder.h"
#include "harness/gate/gate.h"
#include "harness/harness_failure.h"
#include "harness/record.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

using Clock = std::chrono::steady_clock;
using Words = std::vector<std::string>;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Runs what the settings list, each as the command that repeats it would.
class GateRun {
 public:
  GateRun(const Arguments& arguments, const Console& console, const std::string& path)
      : arguments_(&arguments),
        console_(&console),
        path_(path),
        config_(ReadGateConfig(path)),
        subject_(arguments.Has("subject") ? arguments.subject : config_.subject),
        gate_(config_.known) {
    if (IsDump(subject_)) {
      throw InputError(
          Format("'{}' cannot run the gate's cases; give a dump as the subject of its [[model]]",
                 subject_));
    }
    MakeLiveSubject(subject_, {},
                    arguments.timeout);  // One that cannot start is one error, not many.
    if (!config_.fuzz && (arguments.Has("seed") || arguments.cases))
      throw InputError(path, "it has no [fuzz] section for --seed or --cases to change");
    Words names(config_.cases.begin(), config_.cases.end());
    for (const GateConfig::Model& model : config_.models) names.push_back(model.name);
    if (config_.fuzz) names.emplace_back("fuzz");
    if (arguments.Has("only") &&
        std::ranges::none_of(names, [&](const std::string& name) { return IsChosen(name); }))
      throw InputError(path, Format("no check has '{}' in its name{}", arguments.Get("only"),
                                    Suggestion(arguments.Get("only"), names)));
  }

  Json Run() {
    const Clock::time_point start = Clock::now();
    Json gate = {{"format", 1},
                 {"id", nullptr},
                 {"verdict", nullptr},
                 {"subject", subject_},
                 {"config", path_},
                 {"command", arguments_->Words({"config", "subject", "only", "seed", "cases",
                                                "threads", "timeout", "repeat"})},
                 {"tolerances", ToJson(config_.profile.tolerances)}};
    gate.update(ToJson(DescribeEnvironment()));
    for (const std::filesystem::path& folder : config_.cases) RunCase(folder);
    for (const GateConfig::Model& model : config_.models) RunModel(model);
    if (config_.fuzz && IsChosen("fuzz")) RunFuzzer(*config_.fuzz);
    const bool is_whole =
        !arguments_->Has("only") && !arguments_->Has("seed") && !arguments_->cases;
    if (is_whole) WarnOfIdleTolerances();
    if (!subjects_.empty()) gate["subject"] = Abridge({subjects_.begin(), subjects_.end()}, 3);
    const Json checks = gate_.Finish(is_whole);
    gate.update({{"verdict", std::ranges::all_of(checks, IsPassing) ? "pass" : "fail"},
                 {"seconds", SecondsSince(start)},
                 {"checks", checks}});
    return gate;
  }

 private:
  bool IsChosen(const std::string& name) const {
    return name.find(arguments_->Get("only")) != std::string::npos;
  }

  Words With(Words words, bool has_subject) const {
    if (!has_subject && subject_ != "engine") words.insert(words.end(), {"--subject", subject_});
    if (config_.profile != Profile()) words.insert(words.end(), {"--config", path_});
    std::ranges::copy(arguments_->Words({"threads", "timeout", "max"}), std::back_inserter(words));
    if (std::ranges::none_of(words, IsDump))
      std::ranges::copy(arguments_->Words({"repeat"}), std::back_inserter(words));
    return words;
  }

  // One bad file must not hide what the others show.
  void Attempt(const std::string& kind, const std::string& name,
               const std::function<void()>& work) {
    line_.Show(Format("{} {}", kind, name));
    try {
      work();
    } catch (const UnsupportedError& error) {
      gate_.AddError(kind, name, error.what(), true);
    } catch (const InputError& error) {
      gate_.AddError(kind, name, error.what(), false);
    } catch (const HarnessFailure& failure) {
      gate_.AddError(kind, name, failure.cause, false);
    }
  }

  Json Judge(const Words& words, bool measures_drift) {
    line_.Clear();
    const Arguments arguments = ArgumentsOf("run", words);
    Trust(arguments.subject);
    Json run = Model(arguments, *console_).Judge(measures_drift);
    Store(arguments_->database).AddRun(run);
    subjects_.insert(Text(run["subject"]));
    for (const Json& row : run["ops"]) ops_.insert(Text(row["op"]));
    return run;
  }

  void RunCase(const std::string& folder) {
    Attempt("case", folder, [&] {
      const CaseFolder contents = ReadCaseFolder(folder);
      // A known one is needed to tell what is new in the rest.
      if (!IsChosen(folder) && contents.known.empty()) return;
      const Clock::time_point start = Clock::now();
      const Json run = Judge(With({folder}, false), false);
      gate_.AddCase(folder, contents, run, SecondsSince(start));
    });
  }

  void RunModel(const GateConfig::Model& model) {
    if (!IsChosen(model.name)) return;
    Attempt("model", model.name, [&] {
      const Clock::time_point start = Clock::now();
      const Json run = Judge(With(model.words, model.has_subject), true);
      for (const Json& warning : run["warnings"])
        Warn(*console_, {Format("{}: {}", model.name, Text(warning))});
      gate_.AddModel(model.name, run, SecondsSince(start));
    });
  }

  void RunFuzzer(Words words) {
    for (const std::string option : {"cases", "seed"}) {
      if (arguments_->Has(option))
        *(std::ranges::find(words, "--" + option) + 1) = arguments_->Get(option);
    }
    words.insert(words.end(), {"--db", arguments_->database});
    Attempt("fuzz", "fuzz", [&] {
      line_.Clear();
      const Arguments arguments = ArgumentsOf("fuzz", With(words, false));
      Trust(subject_);
      const Json campaign = Fuzz(arguments, *console_, false);
      Store(arguments_->database).End(campaign);
      subjects_.insert(subject_);
      for (const Json& op : campaign["ops"]) ops_.insert(Text(op["op"]));
      gate_.AddCampaign(campaign, LackingOps(arguments), config_.may_decline_cases);
    });
  }

  void WarnOfIdleTolerances() const {
    for (const reference::Tolerance& tolerance : config_.profile.tolerances) {
      if (std::ranges::none_of(
              ops_, [&](const std::string& op) { return SelectsOp(tolerance.op, op); })) {
        Warn(*console_,
             {Format("{}: the tolerance for '{}' fits no op that ran{}", path_, tolerance.op,
                     Suggestion(tolerance.op, {ops_.begin(), ops_.end()}))});
      }
    }
  }

  const Arguments* arguments_;
  const Console* console_;
  std::string path_;
  GateConfig config_;
  std::string subject_;
  Gate gate_;
  LiveLine line_{*console_};
  std::set<std::string> ops_;
  std::set<std::string> subjects_;  // Those that ran.
};

ExitStatus StatusOfChecks(const Json& checks) {
  const auto any = [&](const char* status) {
    return std::ranges::any_of(checks,
                               [&](const Json& check) { return check["status"] == status; });
  };
  if (any("new") || any("fixed")) return ExitStatus::kDiverge;
  if (any("error")) return ExitStatus::kBadInput;
  return std::ranges::all_of(checks, IsPassing) ? ExitStatus::kAgree : ExitStatus::kUndecided;
}

}  // namespace

ExitStatus GateCommand(const Arguments& arguments, const Console& console) {
  const std::string path = arguments.Has("config") ? arguments.Get("config") : kUsualConfig;
  const Hints hints = HintsOf(arguments, console);
  if (arguments.Has("init")) {
    for (const auto& [option, value] : arguments.options) {
      if (option != "init" && option != "config" && option != "db" && option != "subject")
        throw InputError(
            Format("--init does not take --{}; set that in the file that it writes", option));
    }
    WriteStarterConfig(path, arguments.subject, arguments.operands);
    Words words = arguments.Words({"config"});
    words.insert(words.begin(), "gate");
    *console.out << Printable(
        Format("Wrote {}.\n{}", path, ToText({{"run it", hints.Command(words)}})));
    return ExitStatus::kAgree;
  }
  if (!arguments.operands.empty())
    throw InputError(
        "the gate takes no operand; --config names its settings, and those list its models");

  std::map<std::string, std::string> reports = ReportPaths(arguments);
  const std::filesystem::path folder =
      arguments.Has("out") ? std::filesystem::path(arguments.Get("out"))
                           : std::filesystem::path(arguments.database).parent_path() / "gate";
  reports.insert({{"report", folder / "report.html"},
                  {"junit", folder / "junit.xml"},
                  {"markdown", folder / "summary.md"}});
  std::optional<GateRun> run(std::in_place, arguments, console, path);
  static_cast<void>(Store(arguments.database));  // Before the work, so that a bad path wastes none.
  Json gate = run->Run();
  run.reset();

  Store store(arguments.database);
  store.AddGate(gate);
  const Id id = {Id::Kind::kGate, gate["id"]};
  *console.out << (arguments.json ? Dump(gate) : SummarizeGate(gate, store, hints, console.color))
               << std::flush;
  WriteReports(store, id, hints, reports);
  if (!arguments.json) {
    *console.out << Printable(Format("\nRecorded as {} in {}.\nWrote {}, {} and {}.\n", id.text(),
                                     arguments.database, reports["report"], reports["junit"],
                                     reports["markdown"]));
  }
  return StatusOfChecks(gate["checks"]);
}

}  // namespace difftest::harness
