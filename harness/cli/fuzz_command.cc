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
#include "ir/read.h"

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
               .function = arguments.function,
               .data = arguments.data,
               .settings = arguments.settings(),
               .limits = LimitsOf(arguments, *subject, kCaseLimits)};
  if (!arguments.kind.empty())
    plan.kind = arguments.kind == "op" ? fuzz::Kind::kOp : fuzz::Kind::kGraph;
  if (plan.kind && !plan.models.empty())
    throw InputError("--kind is for generated cases, not for a model's");
  const bool describes_model = !plan.function.empty() || !plan.blobs.empty() ||
                               !plan.data.shapes.empty() || !plan.data.inputs.empty() ||
                               !plan.data.weights.empty();
  if (describes_model && plan.models.empty())
    throw InputError("--function, --inputs, --shape and --weights are for a model; give one");
  plan.profile = DrawsOnnxOps(plan) ? subject->onnx_profile() : subject->profile();
  if (!arguments.profile.empty()) plan.profile = ReadProfile(arguments.profile, plan.profile);
  if (arguments.Has("config"))
    plan.profile = ReadGateProfile(arguments.Get("config"), plan.profile);
  return plan;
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

Json Fuzz(const Arguments& arguments, const Console& console) {
  constexpr double kUsualSeconds = 10;
  CampaignRecord record = {PlanOf(arguments), DescribeEnvironment()};
  record.subject_version = MakeLiveSubject(arguments.subject, {})->version();
  std::vector<std::string_view> recipe = RunRecipe();
  recipe.insert(recipe.end(), {"op", "kind", "cases", "seconds", "stop-at-first"});
  record.command = arguments.operands;
  std::ranges::copy(arguments.Words(recipe), std::back_inserter(record.command));
  for (const std::string& model : arguments.operands) {
    if (!IsCaseFolder(model))
      ReadProgram(model, arguments.blobs);  // A bad one leaves nothing in the store.
  }
  CampaignOptions options = {
      {console.executable, std::string(kWorkerCommand)}, arguments.engine.threads, arguments.cases};
  options.stops_at_first = arguments.Has("stop-at-first");
  std::ranges::copy(arguments.words, std::back_inserter(options.worker_command));
  if (arguments.Has("seconds") || !arguments.cases)
    options.seconds = arguments.Has("seconds") ? arguments.seconds : kUsualSeconds;

  Store store(arguments.database);
  const int64_t id = store.Begin(ToJson(record));
  LiveLine line(console);
  const auto keep = [&](Finding& finding) {
    const bool is_first = finding.id == 0;
    store.Keep(id, finding);
    if (is_first) line.Say(Format("found {} in {}", TitleOf(ToJson(finding)), finding.folder));
  };
  record.result = RunCampaign(
      options, {keep, [&](const CampaignResult& so_far) { line.Show(Progress(so_far)); }});
  Json campaign = ToJson(record);
  campaign["id"] = id;
  return campaign;
}

ExitStatus FuzzCommand(const Arguments& arguments, const Console& console) {
  const std::map<std::string, std::string> reports = ReportPaths(arguments);
  const Json campaign = Fuzz(arguments, console);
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
