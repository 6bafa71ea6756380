#include "harness/runs/campaign/plan.h"

#include <algorithm>

#include "fuzz/op_table.h"
#include "harness/base/text.h"
#include "harness/engines/live.h"
#include "harness/engines/llama/adapter.h"
#include "harness/inputs/case_folder.h"
#include "harness/inputs/traced_case.h"
#include "ir/ggml/ops.h"
#include "ir/onnx/types.h"
#include "ir/op_name.h"
#include "ir/scanner.h"

namespace difftest::harness {

namespace {

// Those that the plan asks for and that have a generator.
std::vector<std::string> WantedOps(const Plan& plan) {
  for (const std::string& wanted : plan.ops) {
    if (std::ranges::none_of(fuzz::AllOps(),
                             [&](const fuzz::OpRow& op) { return SelectsOp(wanted, op.name); }))
      throw InputError(Format("--op {}: no op of that name has a generator", wanted));
  }
  std::vector<std::string> names;
  for (const fuzz::OpRow& op : fuzz::AllOps()) {
    if (ggml::IsGgmlOp(op.name) != IsLlama(plan.subject)) continue;
    // Few engines have ONNX's ops beside PyTorch's, so those are drawn only if they are asked for.
    const bool is_wanted =
        (plan.ops.empty() && (!onnx::IsOnnxOp(op.name) || !plan.models.empty())) ||
        std::ranges::any_of(plan.ops,
                            [&](const std::string& wanted) { return SelectsOp(wanted, op.name); });
    if (is_wanted) names.push_back(op.name);
  }
  return names;
}

bool DrawsOnnxOps(const Plan& plan) {
  const bool wants_some = std::ranges::any_of(OpsOf(plan), onnx::IsOnnxOp);
  const auto has_some = [&](const std::string& model) {
    return onnx::HasOnnxOps(plan.data.ReadModel(model));
  };
  return wants_some && (plan.models.empty() || std::ranges::any_of(plan.models, has_some));
}

// Schedulers count from 0 or from 1, so shard 0 is taken for shard N.
Shard ParseShard(const std::string& text) {
  constexpr int64_t kMostShards = 1'000'000;
  const std::vector<std::string> parts = Split(text, '/');
  Shard shard;
  if (parts.size() != 2 || !ParseWhole(parts[0], shard.index) ||
      !ParseWhole(parts[1], shard.count) || shard.index < 0 || shard.index > shard.count ||
      shard.count < 1 || shard.count > kMostShards)
    throw InputError(Format("--shard needs I/N, such as 2/8, with I from 1 to N; not '{}'", text));
  return {shard.index == 0 ? shard.count : shard.index, shard.count};
}

}  // namespace

Plan PlanOf(const FuzzRecipe& recipe) {
  const SubjectRecipe& given = recipe.subject;
  const DataRecipe& data = recipe.data;
  if (!recipe.kind.empty() && recipe.kind != "op" && recipe.kind != "graph")
    throw InputError(Format("--kind needs op or graph, not '{}'", recipe.kind));
  if (!recipe.kind.empty() && !recipe.models.empty())
    throw InputError("--kind is for generated cases, not for a model's");
  const bool describes_model =
      !(data.function + data.module + data.inputs + data.weights).empty() || !data.shapes.empty();
  if (describes_model && recipe.models.empty())
    throw InputError(
        "--function, --inputs, --module, --shape and --weights are for a model; give one");

  const std::unique_ptr<Subject> subject =
      MakeLiveSubject(given.name(), given.Settings(), given.timeout);
  Plan plan = {.subject = given.name(),
               .seed = data.Options().seed,
               .ops = SplitAll(recipe.ops),
               .models = recipe.models,
               .data = data,
               .settings = given.Settings(),
               .limits = given.LimitsFor(*subject, kCaseLimits)};
  if (!recipe.kind.empty()) plan.kind = recipe.kind == "op" ? CaseKind::kOp : CaseKind::kGraph;
  plan.profile =
      given.ProfileOver(DrawsOnnxOps(plan) ? subject->onnx_profile() : subject->profile());
  plan.given_profile = given.ProfileOver({});
  return plan;
}

CampaignOptions OptionsOf(const FuzzRecipe& recipe, const Host& host) {
  constexpr double kUsualSeconds = 10;
  CampaignOptions options = {.worker_command = {host.executable, std::string(kWorkerCommand)},
                             .workers = recipe.subject.Settings().threads,
                             .cases = recipe.cases,
                             .seconds = recipe.seconds,
                             .stops_at_first = recipe.stops_at_first};
  std::ranges::move(CommandOf(recipe), std::back_inserter(options.worker_command));
  if (!recipe.shard.empty()) options.shard = ParseShard(recipe.shard);
  if (!recipe.seconds && !recipe.cases) options.seconds = kUsualSeconds;
  return options;
}

std::vector<std::string> LackingOps(const Plan& plan) {
  const std::vector<std::string> fuzzed = OpsOf(plan);
  // Another engine need not have all that has a generator, but something for each name.
  const bool needs_all = IsOurs(plan.subject);
  std::vector<std::string> lacking = needs_all ? WantedOps(plan) : plan.ops;
  std::erase_if(lacking, [&](const std::string& wanted) {
    return std::ranges::any_of(fuzzed, [&](const std::string& op) {
      return needs_all ? op == wanted : SelectsOp(wanted, op);
    });
  });
  return lacking;
}

std::vector<std::string> OpsOf(const Plan& plan) {
  const std::unique_ptr<Subject> subject = MakeLiveSubject(plan.subject, plan.settings);
  std::vector<std::string> names = WantedOps(plan);
  std::erase_if(names, [&](const std::string& op) {
    return !subject->Supports(op) || !reference::Supports(op);
  });
  return names;
}

std::vector<Case> TraceModels(const Plan& plan) {
  std::vector<Case> models;
  for (std::filesystem::path path : plan.models) {
    DataOptions data = plan.data.Options();
    if (IsCaseFolder(path)) {
      const CaseFolder folder = ReadCaseFolder(path);
      path = folder.program;
      data.inputs = folder.inputs;
    }
    const Program program = plan.data.ReadModel(path);
    try {
      for (const reference::Job& job :
           Prepare(program, ChooseFunctions(program, plan.data.function), data).jobs)
        models.push_back(TraceCase(job).whole);
    } catch (const UnsupportedError& error) {
      if (error.op() == nullptr) throw;
      throw UnsupportedError(Format("{}:{}: {}: {}", program.path, error.op()->location.line,
                                    error.op()->name, error.what()));
    }
  }
  return models;
}

}  // namespace difftest::harness
