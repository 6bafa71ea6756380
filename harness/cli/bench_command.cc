#include <algorithm>
#include <list>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/inputs/retype.h"
#include "harness/runs/bench/bench.h"
#include "harness/runs/environment.h"
#include "harness/runs/recipe.h"
#include "harness/runs/torch_model.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using subject::StepCost;

double BillionsPerSecond(double amount, double seconds) {
  return seconds > 0 ? amount / seconds / 1e9 : 0;
}

Json ProfileAsJson(const Race& race) {
  Json steps = Json::array();
  for (const StepCost& step : race.costs.steps) {
    steps.push_back({{"value", step.value},
                     {"kernel", step.kernel},
                     {"type", step.type},
                     {"ms", step.seconds * 1e3},
                     {"gflops", BillionsPerSecond(step.operations, step.seconds)},
                     {"gb_per_s", BillionsPerSecond(step.bytes, step.seconds)}});
  }
  return {{"model", race.model},
          {"function", race.function},
          {"threads", race.threads},
          {"peak_gflops", race.peaks.operations_per_second / 1e9},
          {"peak_gb_per_s", race.peaks.bytes_per_second / 1e9},
          {"arena_bytes", race.costs.arena_bytes},
          {"live_bytes", race.costs.live_bytes},
          {"constant_bytes", race.costs.constant_bytes},
          {"weight_bytes", race.weight_bytes},
          {"ops", steps}};
}

// One sum for each kernel.
std::vector<StepCost> ByKernel(const std::vector<StepCost>& steps) {
  std::map<std::string, StepCost> sums;
  for (const StepCost& step : steps) {
    StepCost& sum = sums[step.kernel];
    sum.kernel = step.kernel;
    sum.operations += step.operations;
    sum.bytes += step.bytes;
    sum.seconds += step.seconds;
  }
  std::vector<StepCost> all;
  for (auto& [kernel, sum] : sums) {
    sum.type = Format("all {}", std::ranges::count(steps, kernel, &StepCost::kernel));
    all.push_back(sum);
  }
  return all;
}

std::string Slowest(std::vector<StepCost> steps, size_t count, const subject::Peaks& peaks) {
  std::ranges::stable_sort(steps, std::greater(), &StepCost::seconds);
  std::string text;
  for (const StepCost& step : steps | std::views::take(count)) {
    const double gflops = BillionsPerSecond(step.operations, step.seconds);
    const double bandwidth = BillionsPerSecond(step.bytes, step.seconds);
    text +=
        Format("  {:22}{:22}{:>9.3f}{:>9.1f}{:>6.0f}%{:>8.1f}{:>6.0f}%  {}\n", step.kernel,
               step.type, step.seconds * 1e3, gflops, gflops * 1e11 / peaks.operations_per_second,
               bandwidth, bandwidth * 1e11 / peaks.bytes_per_second, step.value);
  }
  return text;
}

std::string ProfileText(const Race& race, size_t steps) {
  const subject::Costs& costs = race.costs;
  const auto megabytes = [](size_t bytes) { return static_cast<double>(bytes) / 1e6; };
  return Format("{} of {}, threads: {}\n", race.function, race.model, race.threads) +
         Format(
             "  Peaks: {:.0f} GFLOP/s and {:.1f} GB/s. Memory: {:.1f} MB of constants for {:.1f} "
             "MB of weights, and an "
             "arena of {:.1f} MB for {:.1f} MB live.\n",
             race.peaks.operations_per_second / 1e9, race.peaks.bytes_per_second / 1e9,
             megabytes(costs.constant_bytes), megabytes(race.weight_bytes),
             megabytes(costs.arena_bytes), megabytes(costs.live_bytes)) +
         Format("  {:22}{:22}{:>9}{:>9}{:>7}{:>8}{:>7}  value\n", "kernel", "result", "ms",
                "GFLOP/s", "peak", "GB/s", "peak") +
         Slowest(ByKernel(costs.steps), steps, race.peaks) +
         Slowest(costs.steps, steps, race.peaks) + "\n";
}

// The engine's operations or bytes a second, as a share of whichever peak they are nearer to.
double ShareOfPeak(const Race& race) {
  double operations = 0;
  for (const StepCost& step : race.costs.steps) operations += step.operations;
  const double least_seconds =
      std::max(operations / race.peaks.operations_per_second,
               static_cast<double>(race.costs.constant_bytes) / race.peaks.bytes_per_second);
  return least_seconds * 1e3 / race.timings[0].median_ms;
}

std::string TimesText(const Race& race, const Words& engines) {
  std::string text = Format("{:16}{:>8}", race.function, race.threads);
  for (const std::string& engine : engines) {
    const auto timing = std::ranges::find(race.timings, engine, &Timing::engine);
    text += timing == race.timings.end()
                ? Format("{:>18}", "-")
                : Format("{:>11.3f}{}{:>5.1f}%", timing->median_ms, timing->is_widened ? '*' : ' ',
                         100 * timing->spread_ms / timing->median_ms);
  }
  const auto peers = race.timings | std::views::drop(1);
  text += peers.empty()
              ? Format("{:>10}", "-")
              : Format("{:>9.2f}x", std::ranges::min(peers, {}, &Timing::median_ms).median_ms /
                                        race.timings[0].median_ms);
  return text + Format("{:>6.0f}%  {}\n", 100 * ShareOfPeak(race), race.model);
}

Json BenchJson(const std::vector<Race>& races) {
  Json rows = Json::array();
  Json profiles = Json::array();
  for (const Race& race : races) {
    profiles.push_back(ProfileAsJson(race));
    for (const Timing& row : race.timings) {
      rows.push_back({{"model", race.model},
                      {"engine", row.engine},
                      {"function", race.function},
                      {"threads", race.threads},
                      {"in_f32", row.is_widened},
                      {"median_ms", row.median_ms},
                      {"min_ms", row.min_ms},
                      {"max_ms", row.max_ms},
                      {"spread_ms", row.spread_ms},
                      {"runs", row.runs}});
    }
  }
  return {
      {"format", 1}, {"cpu", DescribeEnvironment().cpu}, {"rows", rows}, {"profiles", profiles}};
}

// Where our engine's time goes, with each race's `steps` slowest, and then the table of times.
std::string BenchSummary(const std::vector<Race>& races, size_t steps) {
  std::string text;
  for (const Race& race : races) text += ProfileText(race, steps);
  Words engines;
  for (const Race& race : races) {
    for (const Timing& timing : race.timings) {
      if (std::ranges::count(engines, timing.engine) == 0) engines.push_back(timing.engine);
    }
  }
  text +=
      "Medians in ms, each with its spread between the quartiles; * marks a half-precision model "
      "in f32.\nThe speed-up is over the fastest peer.\n";
  text += Format("{:16}{:>8}", "function", "threads");
  for (const std::string& engine : engines) text += Format("{:>18}", engine);
  text += Format("{:>10}{:>7}  model\n", "speed-up", "peak");
  for (const Race& race : races) text += TimesText(race, engines);
  return Printable(text);
}

// The models to time, and the programs that their jobs point into.
struct Workloads {
  std::list<Program> programs;
  std::vector<Workload> workloads;

  std::optional<int64_t> context;
  bool has_used_context = false;

  void Add(const std::string& model, const DataRecipe& recipe, std::optional<DType> narrow,
           const Host& host) {
    if (model.ends_with(".gguf")) return AddTwin(model);
    const bool decodes = context && IsPretrainedName(model);
    has_used_context |= decodes;
    Prompt prompt = {.text = "a", .steps = 1};
    const Program& program = programs.emplace_back(decodes ? ReadTorchModel(model, {}, &prompt)
                                                           : recipe.ReadModel(model));
    const Data data =
        decodes ? Prepare(program, {&program.Entry("decode")}, OnCache(program))
                : Prepare(program, ChooseFunctions(program, recipe.function), recipe.Options());
    for (const std::string& warning : data.warnings) host.warn(warning);
    const auto jobs_in = [&](DType dtype) {
      return Retype(data.jobs, programs.emplace_back(Retype(program, dtype)));
    };
    const size_t first = workloads.size();
    for (const reference::Job& job : narrow ? jobs_in(*narrow) : data.jobs)
      workloads.emplace_back(job);
    if (!narrow && !HasHalfPrecision(program)) return;
    for (size_t i = first;
         const reference::Job& job : HasHalfPrecision(program) ? jobs_in(DType::kF32) : data.jobs)
      workloads[i++].in_f32 = job;
  }

  void AddTwin(const std::string& gguf) {
    if (workloads.empty() || !workloads.back().gguf.empty() || !context) {
      throw InputError(gguf,
                       "only llama.cpp runs a GGUF file; give it after the same model in another "
                       "form, and give --context");
    }
    workloads.back().gguf = gguf;
    has_used_context = true;
  }

  DataOptions OnCache(const Program& program) const {
    DataOptions options;
    const Function& step = program.Entry("decode");
    for (const ValueId id : step.body.arguments | std::views::drop(1)) {
      Shape shape = step.values[id].type.shape.value_or(Shape());
      std::ranges::replace_if(shape, [](int64_t size) { return size < 0; }, context.value_or(0));
      options.shapes[step.values[id].name] = shape;
    }
    return options;
  }

  // The file and the line of an op, which is in one of the programs.
  std::string PlaceOf(const Op& wanted) const {
    std::string path;
    for (const Program& program : programs) {
      for (const Function& function : program.functions)
        ForEachOp(function, [&](const Function&, const Op& op) {
          path = &op == &wanted ? program.path : path;
        });
    }
    return Format("{}:{}", path, wanted.location.line);
  }
};

std::vector<Race> RunAll(const std::vector<Workload>& workloads, const SubjectRecipe& engine,
                         BenchOptions options) {
  const SubjectSettings settings = engine.Settings();
  std::vector<Race> races;
  options.runs = engine.repeat;
  for (const int threads : std::set{engine.threads ? settings.threads : 1, settings.threads}) {
    options.engine = {
        .threads = threads, .disabled_passes = settings.disabled_passes, .simd = settings.simd};
    subject::Validate(options.engine);
    std::ranges::copy(Bench(workloads, options), std::back_inserter(races));
  }
  return races;
}

}  // namespace

ExitStatus BenchCommand(Invocation& cli) {
  DataRecipe data;
  SubjectRecipe engine;
  std::string dtype;
  std::optional<double> seconds;
  std::optional<int64_t> limit;
  Words peers;
  Workloads models;
  data.ListOptions(cli.options());
  cli.options().Add("peer", peers);
  cli.options().Add("context", models.context, 2, 1'000'000);
  cli.options().Add("dtype", dtype);
  cli.options().Add("threads", engine.threads, 1, kMaxThreads);
  cli.options().Add("disable-pass", engine.disabled_passes);
  cli.options().Add("simd", engine.simd);
  cli.options().Add("repeat", engine.repeat, 1, kMostRepeats);
  cli.options().Add("seconds", seconds, 0, kMostSeconds);
  cli.options().Add("limit", limit, 1, 1'000'000'000);
  const GivenWords& given = cli.Parse({"json"});

  constexpr int64_t kUsualSteps = 5;
  if (given.operands.empty()) throw InputError("give a model; see --help");
  try {
    for (const std::string& model : given.operands)
      models.Add(model, data, ParseDType(dtype), cli.host());
    if (models.context && !models.has_used_context)
      throw InputError("--context is for an hf: model, or for a GGUF file after its model");
    const std::vector<Race> races = RunAll(models.workloads, engine,
                                           {.engine = {},
                                            .peers = peers,
                                            .context = models.context.value_or(0),
                                            .seconds = seconds.value_or(1)});
    for (const Race& race : races | std::views::take(models.workloads.size())) {
      for (const std::string& warning : race.warnings) cli.Warn(warning);
    }
    cli.Print(BenchJson(races), BenchSummary(races, limit.value_or(kUsualSteps)));
    return ExitStatus::kAgree;
  } catch (const UnsupportedError& error) {
    const Op* op = error.op();
    if (op == nullptr) throw;
    throw UnsupportedError(Format("{}: {}: {}; `difftest inspect` lists all unknown ops",
                                  models.PlaceOf(*op), op->name, error.what()));
  }
}

}  // namespace difftest::harness
