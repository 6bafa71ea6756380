#include <algorithm>
#include <iterator>
#include <list>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/bench.h"
#include "harness/cli/bench_summary.h"
#include "harness/cli/commands.h"
#include "harness/data/retype.h"
#include "harness/json.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr int64_t kUsualSteps = 5;

// The models to time, and the programs that their jobs point into.
struct Field {
  std::list<Program> programs;
  std::vector<Workload> workloads;

  void Add(const std::string& model, const Arguments& arguments, const Console& console) {
    const Program& program = programs.emplace_back(arguments.ReadModel(model));
    const Data data =
        Prepare(program, ChooseFunctions(program, arguments.Get("function")), arguments.data);
    Warn(console, data.warnings);
    const auto jobs_in = [&](std::optional<DType> dtype) {
      return dtype ? Retype(data.jobs, programs.emplace_back(Retype(program, *dtype))) : data.jobs;
    };
    const std::vector<reference::Job> ours = jobs_in(arguments.dtype);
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

std::vector<Race> RunAll(const Field& field, const Arguments& arguments) {
  std::vector<Race> races;
  for (const int threads : std::set{arguments.Has("threads") ? arguments.engine.threads : 1,
                                    arguments.engine.threads}) {
    subject::Options options = arguments.engine;
    options.threads = threads;
    std::ranges::copy(Bench(field.workloads, options, {arguments.seconds, arguments.repeat}),
                      std::back_inserter(races));
  }
  return races;
}

}  // namespace

ExitStatus BenchCommand(const Arguments& arguments, const Console& console) {
  if (arguments.operands.empty()) throw InputError("give a model; see --help");
  Field field;
  try {
    for (const std::string& model : arguments.operands) field.Add(model, arguments, console);
    const std::vector<Race> races = RunAll(field, arguments);
    for (const Race& race : races | std::views::take(field.workloads.size())) {
      if (!race.warning.empty()) Warn(console, {race.warning});
    }
    *console.out << (arguments.json ? Dump(BenchJson(races))
                                    : BenchSummary(races, arguments.limit.value_or(kUsualSteps)));
    return ExitStatus::kAgree;
  } catch (const UnsupportedError& error) {
    const Op* op = error.op();
    if (op == nullptr) throw;
    throw UnsupportedError(Format("{}: {}: {}; `difftest inspect` lists all unknown ops",
                                  field.PlaceOf(*op), op->name, error.what()));
  }
}

}  // namespace difftest::harness
