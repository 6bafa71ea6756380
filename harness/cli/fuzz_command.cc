#include <nlohmann/json.hpp>
#include <ostream>

#include "harness/campaign/record.h"
#include "harness/campaign/worker.h"
#include "harness/cli/commands.h"
#include "harness/cli/live_line.h"
#include "harness/cli/summary.h"
#include "harness/gate/config.h"
#include "harness/store/store.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

Plan PlanOf(const Arguments& arguments) {
  const std::unique_ptr<Subject> subject =
      MakeLiveSubject(arguments.subject, arguments.settings(), arguments.timeout);
  Plan plan = {.subject = arguments.subject,
               .seed = arguments.data.seed,
               .ops = arguments.ops,
               .models = arguments.operands,
               .blobs = arguments.blobs,
               .module = arguments.Get("module"),
               .function = arguments.Get("function"),
               .data = arguments.data,
               .settings = arguments.settings(),
               .limits = LimitsOf(arguments, *subject, kCaseLimits)};
  if (!arguments.kind.empty())
    plan.kind = arguments.kind == "op" ? fuzz::Kind::kOp : fuzz::Kind::kGraph;
  if (plan.kind && !plan.models.empty())
    throw InputError("--kind is for generated cases, not for a model's");
  const bool describes_model = !plan.function.empty() || !plan.module.empty() ||
                               !plan.blobs.empty() || !plan.data.shapes.empty() ||
                               !plan.data.inputs.empty() || !plan.data.weights.empty();
  if (describes_model && plan.models.empty())
    throw InputError(
        "--function, --inputs, --module, --shape and --weights are for a model; give one");
  plan.profile = DrawsOnnxOps(plan) ? subject->onnx_profile() : subject->profile();
  if (arguments.Has("profile")) plan.profile = ReadProfile(arguments.Get("profile"), plan.profile);
  if (arguments.Has("config"))
    plan.profile = ReadGateProfile(arguments.Get("config"), plan.profile);
  return plan;
}

CampaignRecord RecordOf(const Arguments& arguments) {
  CampaignRecord record = {.plan = PlanOf(arguments),
                           .environment = DescribeEnvironment(),
                           .command = arguments.operands,
                           .subject_version = MakeLiveSubject(arguments.subject, {})->version(),
                           .shard = arguments.shard};
  std::vector<std::string_view> recipe = RunRecipe();
  recipe.insert(recipe.end(), {"op", "kind", "cases", "seconds", "stop-at-first", "shard"});
  std::ranges::copy(arguments.Words(recipe), std::back_inserter(record.command));
  for (const std::string& model : arguments.operands) {
    // A bad one leaves nothing in the store.
    if (!IsCaseFolder(model)) arguments.ReadModel(model);
    if (std::error_code ignored; std::filesystem::is_fifo(model, ignored))
      throw InputError(model, "each worker reads the model, so give a file or standard input");
  }
  return record;
}

CampaignOptions OptionsOf(const Arguments& arguments, const Console& console) {
  constexpr double kUsualSeconds = 10;
  CampaignOptions options = {.worker_command = {console.executable, std::string(kWorkerCommand)},
                             .workers = arguments.engine.threads,
                             .cases = arguments.cases,
                             .stops_at_first = arguments.Has("stop-at-first"),
                             .shard = arguments.shard};
  std::ranges::copy(arguments.words, std::back_inserter(options.worker_command));
  if (arguments.Has("seconds") || !arguments.cases)
    options.seconds = arguments.Has("seconds") ? arguments.seconds : kUsualSeconds;
  return options;
}

}  // namespace

ExitStatus WorkerCommand(const Arguments& arguments, const Console& /*console*/) {
  ServeCampaign(PlanOf(arguments));
  return ExitStatus::kAgree;
}

std::vector<std::string> LackingOps(const Arguments& arguments) {
  const std::vector<std::string> fuzzed = OpsOf(PlanOf(arguments));
  std::vector<std::string> lacking;
  // Another engine need not have all that has a generator, but something for each name.
  if (!IsOurs(arguments.subject)) {
    std::ranges::copy_if(
        arguments.ops, std::back_inserter(lacking), [&](const std::string& wanted) {
          return std::ranges::none_of(fuzzed,
                                      [&](const std::string& op) { return SelectsOp(wanted, op); });
        });
    return lacking;
  }
  std::ranges::copy_if(WantedOps(PlanOf(arguments)), std::back_inserter(lacking),
                       [&](const std::string& op) { return std::ranges::count(fuzzed, op) == 0; });
  return lacking;
}

Json Fuzz(const Arguments& arguments, const Console& console, bool stands_alone) {
  CampaignRecord record = RecordOf(arguments);
  CampaignOptions options = OptionsOf(arguments, console);
  options.shrinks_every_failure = stands_alone && (arguments.cases || arguments.Has("shard"));
  Store store(arguments.database);
  LiveLine line(console);

  const Json begun = ToJson(record);
  const Identity identity = stands_alone ? IdentityOf(begun, console.executable) : Identity();
  const Json earlier =
      stands_alone && !arguments.Has("restart") ? store.Resume(begun, identity) : Json();
  const int64_t id =
      earlier.is_null() ? store.Begin(begun, identity) : earlier["id"].get<int64_t>();
  if (!earlier.is_null()) {
    line.Say(Format("resuming campaign:{} after {}; --restart begins anew", id,
                    Count(earlier["cases"], "case")));
    record.environment.time = Text(earlier["time"]);
    options.cases_done = earlier["cases"];
    if (options.seconds) *options.seconds -= NumberOf(earlier["seconds"]);
    if (options.stops_at_first && HasFailed(earlier)) options.cases = 0;
  }

  const auto as_json = [&](const CampaignResult& result) {
    record.result = result;
    Json campaign = ToJson(record);
    campaign["id"] = id;
    return Joined(std::move(campaign), earlier);
  };
  const auto keep = [&](Finding& finding, const CampaignResult& so_far) {
    const bool is_first = finding.id == 0;
    try {
      store.Keep(id, finding, [&] { return as_json(so_far); });
    } catch (const InputError&) {
      line.Say(Format("case {} fails, and cannot be kept: {}: {}", finding.shrunk_from,
                      TitleOf(ToJson(finding)), finding.cause));
      throw;
    }
    if (is_first) line.Say(Format("found {}, in {}", TitleOf(ToJson(finding)), finding.folder));
  };
  const auto note_progress = [&, saved = 0.0](const CampaignResult& so_far) mutable {
    constexpr double kSecondsBetweenSaves = 1;
    line.Show(Progress(so_far));
    if (so_far.seconds - saved < kSecondsBetweenSaves) return;
    saved = so_far.seconds;
    store.Save(as_json(so_far));
  };
  const CampaignResult result = RunCampaign(options, {keep, note_progress});
  Json campaign = as_json(result);
  // The gate holds these against what is known. Its campaign is never resumed, so they are whole.
  for (size_t i = 0; !stands_alone && i < result.findings.size(); ++i)
    campaign["findings"][i]["size"] = Number(result.findings[i].size);
  return campaign;
}

ExitStatus FuzzCommand(const Arguments& arguments, const Console& console) {
  const std::map<std::string, std::string> reports = ReportPaths(arguments);
  if (!arguments.ops.empty()) {
    for (const std::string& op : LackingOps(arguments))
      Warn(console, {Format("the subject lacks {}, so it cannot be checked", op)});
  }
  const Json campaign = Fuzz(arguments, console, true);
  const Hints hints = HintsOf(arguments, console);
  // The result is shown first, so that it is not lost if the store cannot be written.
  *console.out << (arguments.json ? Dump(campaign)
                                  : SummarizeCampaign(campaign, hints, console.color))
               << std::flush;
  Store store(arguments.database);
  store.End(campaign);
  const Id id = {Id::Kind::kCampaign, campaign["id"]};
  WriteReports(store, id, hints, reports);
  if (!arguments.json)
    *console.out << Printable(Format("\nRecorded as {} in {}.\n", id.text(), arguments.database));
  return StatusOf(campaign["verdict"]);
}

}  // namespace difftest::harness
