#include <list>
#include <ranges>
#include <set>

#include "harness/cli/bench_summary.h"
#include "harness/cli/command_table.h"
#include "harness/inputs/retype.h"
#include "harness/runs/recipe.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// The models to time, and the programs that their jobs point into.
struct Workloads {
  std::list<Program> programs;
  std::vector<Workload> workloads;

  void Add(const std::string& model, const DataRecipe& recipe, std::optional<DType> narrow,
           const Host& host) {
    const Program& program = programs.emplace_back(recipe.ReadModel(model));
    const Data data = Prepare(program, ChooseFunctions(program, recipe.function), recipe.Options());
    for (const std::string& warning : data.warnings) host.warn(warning);
    const auto jobs_in = [&](std::optional<DType> dtype) {
      return dtype ? Retype(data.jobs, programs.emplace_back(Retype(program, *dtype))) : data.jobs;
    };
    const std::vector<reference::Job> ours = jobs_in(narrow);
    const std::vector<reference::Job> theirs =
        jobs_in(HasHalfPrecision(program) ? std::optional(DType::kF32) : std::nullopt);
    for (size_t i = 0; i < ours.size(); ++i) workloads.emplace_back(ours[i], theirs[i]);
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

class BenchCommand : public Command {
 public:
  void ListOptions(OptionList& list) override {
    data_.ListOptions(list);
    list.Add("dtype", dtype_);
    list.Add("threads", engine_.threads, 1, kMaxThreads);
    list.Add("disable-pass", engine_.disabled_passes);
    list.Add("simd", engine_.simd);
    list.Add("repeat", engine_.repeat, 1, kMostRepeats);
    list.Add("seconds", seconds_, 0, kMostSeconds);
    list.Add("limit", limit_, 1, 1'000'000'000);
    ListJson(list);
  }

 protected:
  ExitStatus Run() override {
    constexpr int64_t kUsualSteps = 5;
    if (given().operands.empty()) throw InputError("give a model; see --help");
    Workloads models;
    try {
      for (const std::string& model : given().operands)
        models.Add(model, data_, ParseDType(dtype_), host());
      const std::vector<Race> races = RunAll(models.workloads);
      for (const Race& race : races | std::views::take(models.workloads.size())) {
        if (!race.warning.empty()) Warn(race.warning);
      }
      Print(BenchJson(races), BenchSummary(races, limit_.value_or(kUsualSteps)));
      return ExitStatus::kAgree;
    } catch (const UnsupportedError& error) {
      const Op* op = error.op();
      if (op == nullptr) throw;
      throw UnsupportedError(Format("{}: {}: {}; `difftest inspect` lists all unknown ops",
                                    models.PlaceOf(*op), op->name, error.what()));
    }
  }

 private:
  std::vector<Race> RunAll(const std::vector<Workload>& workloads) const {
    const SubjectSettings settings = engine_.Settings();
    std::vector<Race> races;
    for (const int threads : std::set{engine_.threads ? settings.threads : 1, settings.threads}) {
      const subject::Options options = {
          .threads = threads, .disabled_passes = settings.disabled_passes, .simd = settings.simd};
      subject::Validate(options);
      std::ranges::copy(Bench(workloads, options, {seconds_.value_or(1), engine_.repeat}),
                        std::back_inserter(races));
    }
    return races;
  }

  DataRecipe data_;
  SubjectRecipe engine_;
  std::string dtype_;
  std::optional<double> seconds_;
  std::optional<int64_t> limit_;
};

}  // namespace

std::unique_ptr<Command> NewBenchCommand() { return std::make_unique<BenchCommand>(); }

}  // namespace difftest::harness
