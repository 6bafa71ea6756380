#include "harness/runs/bench.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <functional>
#include <list>
#include <memory>
#include <thread>

#include "harness/base/supervisor.h"
#include "harness/engines/engine_subject.h"
#include "harness/engines/onnxruntime/runtime.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr int kRounds = 6;
constexpr int kWarmUpRuns = 2;
constexpr size_t kMostProfiledRuns = 51;

// One contestant's workers spin for a while after its last op, and would take a core from the
// other.
void WaitUntilIdle() {
  constexpr std::chrono::milliseconds kInterval(10);
  constexpr std::clock_t kIdleUse = CLOCKS_PER_SEC / 1000;
  for (int tries = 0; tries < 100; ++tries) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(kInterval);
    if (std::clock() - before < kIdleUse) return;
  }
}

void RunRound(const std::function<void()>& run, BenchBudget budget, int round,
              std::vector<double>& times) {
  WaitUntilIdle();
  for (int i = 0; i < kWarmUpRuns; ++i) run();
  const auto deadline = Clock::now() + std::chrono::duration<double>(budget.seconds / kRounds);
  const auto wants_more = [&] {
    if (budget.runs) return std::ssize(times) * kRounds < int64_t{*budget.runs} * (round + 1);
    return std::ssize(times) <= round || Clock::now() < deadline;
  };
  while (wants_more()) {
    const auto start = Clock::now();
    run();
    times.push_back(Milliseconds(Clock::now() - start).count());
  }
}

struct Contestant {
  size_t race;
  std::string name;
  std::function<void()> run;
  std::vector<double> times = {};
};

Timing TimingOf(Contestant contestant) {
  std::vector<double>& times = contestant.times;
  std::ranges::sort(times);
  const auto quartile = [&](size_t i) { return times[times.size() * i / 4]; };
  return {contestant.name, times.size(), quartile(2),
          times.front(),   times.back(), quartile(3) - quartile(1)};
}

}  // namespace

std::vector<Race> Bench(const std::vector<Workload>& workloads, const subject::Options& options,
                        BenchBudget budget) {
  reference::SetThreads(options.threads);
  const subject::Peaks peaks = subject::MeasurePeaks(options);
  std::vector<Race> races;
  std::vector<Contestant> contestants;
  std::list<subject::Engine> engines;
  for (size_t i = 0; i < workloads.size(); ++i) {
    const reference::Job* job = &workloads[i].engine;
    races.push_back({job->program->path, job->function->name, options.threads, {}, {}, peaks});
    const auto libtorch = std::make_shared<reference::Native>(workloads[i].peers);
    libtorch->Run();  // If the program is invalid, it is the reference that says why.
    subject::Engine* engine = &engines.emplace_back(LoadEngine(*job, options));
    contestants.emplace_back(i, "engine", [engine, job] { engine->Run(job->inputs); });
    contestants.emplace_back(i, "libtorch", [libtorch] { libtorch->Run(); });
#ifdef DIFFTEST_ONNXRUNTIME
    try {
      const std::function<void()> run = LoadOnnxRuntime(workloads[i].peers, options.threads);
      run();
      contestants.emplace_back(i, "onnxruntime", run);
    } catch (const std::exception& error) {
      races[i].warning =
          Format("ONNX Runtime is left out for {}: {}", job->function->name, error.what());
    }
#endif
  }
  for (int round = 0; round < kRounds; ++round) {
    for (Contestant& contestant : contestants)
      RunRound(contestant.run, budget, round, contestant.times);
  }
  for (const Contestant& contestant : contestants)
    races[contestant.race].timings.push_back(TimingOf(contestant));

  WaitUntilIdle();
  for (size_t i = 0; subject::Engine& engine : engines) {
    const auto runs = static_cast<int>(std::min(races[i].timings[0].runs, kMostProfiledRuns));
    races[i].costs = engine.Measure(workloads[i].engine.inputs, runs);
    ++i;
  }
  return races;
}

}  // namespace difftest::harness
