#include "harness/results/fuzzing.h"

#include "harness/base/text.h"
#include "harness/engines/live.h"
#include "harness/runs/campaign/plan.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

CampaignRecord NewCampaign(const FuzzRecipe& recipe, Shard shard) {
  const Plan plan = PlanOf(recipe);
  for (const std::string& model : recipe.models) {
    // A bad one leaves nothing in the store.
    if (!IsCaseFolder(model)) recipe.data.ReadModel(model);
    if (std::error_code ignored; std::filesystem::is_fifo(model, ignored))
      throw InputError(model, "each worker reads the model, so give a file or standard input");
  }
  const Circumstances circumstances = {{},
                                       MakeLiveSubject(plan.subject, {})->version(),
                                       plan.seed,
                                       Declarations(plan.profile),
                                       plan.profile.tolerances,
                                       CommandOf(recipe),
                                       DescribeEnvironment()};
  return {{}, circumstances, {}, plan.subject, plan.models, shard.index, shard.count};
}

}  // namespace

CampaignRecord Fuzz(const FuzzRecipe& recipe, const std::string& database, CampaignRole role,
                    const Host& host) {
  const bool stands_alone = role != CampaignRole::kPartOfGate;
  CampaignOptions options = OptionsOf(recipe, host);
  options.shrinks_every_failure = stands_alone && (recipe.cases || !recipe.shard.empty());
  CampaignRecord record = NewCampaign(recipe, options.shard);
  Store store(database);

  const Identity identity = stands_alone ? IdentityOf(record, host.executable) : Identity();
  const std::optional<CampaignRecord> earlier =
      role == CampaignRole::kResumed ? store.Resume(options.shard.index, identity) : std::nullopt;
  const int64_t id = earlier ? earlier->id.value_or(0) : store.Begin(record, identity);
  record.id = id;
  if (earlier) {
    host.say(Format("resuming campaign:{} after {}; --restart begins anew", id,
                    Count(earlier->cases, "case")));
    record.environment.time = earlier->environment.time;
    options.cases_done = earlier->cases;
    if (options.seconds) *options.seconds -= earlier->seconds;
    if (options.stops_at_first && earlier->has_failed()) options.cases = 0;
  }

  const auto recorded = [&](const CampaignResult& result) {
    record.SetResult(result);
    if (earlier) record.Add(*earlier);
    return record;
  };
  const auto keep = [&](Finding& finding, const CampaignResult& so_far) {
    const bool is_first = finding.id == 0;
    try {
      store.Keep(id, finding, [&] { return recorded(so_far); });
    } catch (const InputError&) {
      host.say(Format("case {} fails, and cannot be kept: {}: {}", finding.shrunk_from,
                      finding.Title(), finding.cause));
      throw;
    }
    if (is_first) host.say(Format("found {}, in {}", finding.Title(), finding.folder));
  };
  const auto note_progress = [&, saved = 0.0](const CampaignResult& so_far) mutable {
    constexpr double kSecondsBetweenSaves = 1;
    host.show_progress(Progress(so_far));
    if (so_far.seconds - saved < kSecondsBetweenSaves) return;
    saved = so_far.seconds;
    store.Save(recorded(so_far));
  };
  return recorded(RunCampaign(options, {keep, note_progress}));
}

}  // namespace difftest::harness
