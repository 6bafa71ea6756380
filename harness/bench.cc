#include "harness/bench.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <functional>
#include <memory>
#include <thread>

#include "harness/subjects/engine_subject.h"

namespace difftest::harness {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr int kRounds = 4;
constexpr int kWarmUpRuns = 2;

// One side's workers spin for a while after its last op, and would take a core from the other.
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

}  // namespace

std::vector<Timing> Bench(const std::vector<Workload>& workloads, const subject::Options& options,
                          BenchBudget budget) {
  struct Side {
    std::string name;
    const reference::Job* job;
    std::function<void()> run;
    std::vector<double> times = {};
  };
  reference::SetThreads(options.threads);
  std::vector<Side> sides;
  for (const Workload& workload : workloads) {
    const reference::Job* job = &workload.engine;
    const auto libtorch = std::make_shared<reference::Native>(workload.libtorch);
    libtorch->Run();  // If the program is invalid, it is the reference that says why.
    const auto engine = std::make_shared<subject::Engine>(LoadEngine(*job, options));
    sides.emplace_back("engine", job, [engine, job] { engine->Run(job->inputs); });
    sides.emplace_back("libtorch", job, [libtorch] { libtorch->Run(); });
  }
  for (int round = 0; round < kRounds; ++round) {
    for (Side& side : sides) RunRound(side.run, budget, round, side.times);
  }

  std::vector<Timing> timings;
  for (auto& [name, job, run, times] : sides) {
    std::ranges::sort(times);
    timings.emplace_back(job->program->path, name, job->function->name, options.threads,
                         times.size(), times[times.size() / 2], times.front(), times.back());
  }
  return timings;
}

}  // namespace difftest::harness
