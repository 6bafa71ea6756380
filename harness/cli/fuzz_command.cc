#include <nlohmann/json.hpp>
#include <ostream>

#include "harness/campaign/worker.h"
#include "harness/cli/campaign_summary.h"
#include "harness/cli/commands.h"
#include "harness/store/store.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

Plan PlanOf(const Arguments& arguments) {
  Plan plan = {.subject = arguments.subject,
               .seed = arguments.data.seed,
               .ops = arguments.ops,
               .models = arguments.models,
               .blobs = arguments.blobs,
               .function = arguments.function,
               .data = arguments.data,
               .engine = arguments.engine,
               .limits = LimitsOf(arguments, kCaseLimits)};
  if (!arguments.kind.empty())
    plan.kind = arguments.kind == "op" ? fuzz::Kind::kOp : fuzz::Kind::kGraph;
  if (plan.kind && !plan.models.empty())
    throw InputError("--kind is for generated cases, not for a model's");
  const bool describes_model = !plan.function.empty() || !plan.blobs.empty() ||
                               !plan.data.shapes.empty() || !plan.data.inputs.empty() ||
                               !plan.data.weights.empty();
  if (describes_model && plan.models.empty())
    throw InputError("--function, --inputs, --shape and --weights are for a model; give one");
  OpsOf(plan);
  plan.profile = MakeLiveSubject(plan.subject, plan.engine)->profile();
  if (!arguments.profile.empty()) plan.profile = ReadProfile(arguments.profile, plan.profile);
  return plan;
}

}  // namespace

ExitStatus WorkerCommand(const Arguments& arguments, const Console& /*console*/) {
  ServeCampaign(PlanOf(arguments));
  return ExitStatus::kAgree;
}

ExitStatus FuzzCommand(const Arguments& arguments, const Console& console) {
  constexpr double kUsualSeconds = 10;
  CampaignRecord record = {PlanOf(arguments), DescribeEnvironment()};
  for (const std::string& model : arguments.models) {
    if (!IsCaseFolder(model))
      ReadProgram(model, arguments.blobs);  // A bad one leaves nothing in the store.
  }
  CampaignOptions options = {
      {console.executable, std::string(kWorkerCommand)}, arguments.engine.threads, arguments.cases};
  options.stops_at_first = arguments.stops_at_first;
  std::ranges::copy(arguments.words, std::back_inserter(options.worker_command));
  if (arguments.has_seconds || !arguments.cases)
    options.seconds = arguments.has_seconds ? arguments.seconds : kUsualSeconds;

  Store store(arguments.database);
  const int64_t id = store.Begin(record);
  {
    LiveLine line(console);
    const auto keep = [&](Finding& finding) {
      const bool is_first = finding.id == 0;
      store.Keep(id, finding);
      if (is_first) line.Say(Format("found {} in {}", Title(finding), finding.folder));
    };
    record.result = RunCampaign(
        options, {keep, [&](const CampaignResult& so_far) { line.Show(Progress(so_far)); }});
  }

  // The result is shown first, so that it is not lost if the store cannot be written.
  *console.out << (arguments.json ? Dump(ToJson(record)) : Summarize(record, console.color))
               << std::flush;
  store.End(id, record);
  if (!arguments.json)
    *console.out << Printable(Format("\nRecorded as campaign {} in {}.\n", id, arguments.database));
  return StatusOf(record.result.verdict());
}

}  // namespace difftest::harness
