#include <format>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/bench.h"
#include "harness/cli/commands.h"
#include "harness/record.h"
#include "harness/text.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

using Json = nlohmann::ordered_json;

std::vector<Timing> TimeAll(const Program& program, const Arguments& arguments,
                            const Console& console) {
  const Data data = Prepare(program, ChooseFunctions(program, arguments.function), arguments.data);
  Warn(console, data.warnings);
  std::vector<Timing> timings;
  for (const reference::Job& job : data.jobs) {
    for (const int threads :
         std::set{arguments.has_threads ? arguments.engine.threads : 1, arguments.engine.threads}) {
      subject::Options options = arguments.engine;
      options.threads = threads;
      for (const Timing& timing : Bench(job, options, {arguments.seconds, arguments.repeat}))
        timings.push_back(timing);
    }
  }
  return timings;
}

Json ToJson(const Program& program, const std::vector<Timing>& timings) {
  Json rows = Json::array();
  for (const Timing& row : timings) {
    rows.push_back({{"engine", row.engine},
                    {"function", row.function},
                    {"threads", row.threads},
                    {"median_ms", row.median_ms},
                    {"min_ms", row.min_ms},
                    {"max_ms", row.max_ms},
                    {"runs", row.runs}});
  }
  return {
      {"format", 1}, {"model", program.path}, {"cpu", DescribeEnvironment().cpu}, {"rows", rows}};
}

// The timings come in pairs: our engine, then LibTorch.
std::string ToText(const std::vector<Timing>& timings) {
  std::string text = std::format("{:16}{:>8}{:>12}{:>14}{:>10}\n", "function", "threads",
                                 "engine ms", "LibTorch ms", "speed-up");
  for (size_t i = 0; i + 1 < timings.size(); i += 2) {
    const Timing& engine = timings[i];
    const Timing& libtorch = timings[i + 1];
    text +=
        std::format("{:16}{:>8}{:>12.3f}{:>14.3f}{:>9.2f}x\n", engine.function, engine.threads,
                    engine.median_ms, libtorch.median_ms, libtorch.median_ms / engine.median_ms);
  }
  return Printable(text);
}

}  // namespace

ExitStatus BenchCommand(const Arguments& arguments, const Console& console) {
  const Program program = ReadProgram(arguments.model);
  try {
    const std::vector<Timing> timings = TimeAll(program, arguments, console);
    *console.out << (arguments.json ? Dump(ToJson(program, timings)) : ToText(timings));
    return ExitStatus::kAgree;
  } catch (const UnsupportedError& error) {
    const Op* op = error.op();
    if (op == nullptr) throw;
    throw UnsupportedError(std::format("{}:{}: {}: {}; `difftest inspect` lists all unknown ops",
                                       program.path, op->location.line, op->name, error.what()));
  }
}

}  // namespace difftest::harness
