#include "harness/bench.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <functional>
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

std::vector<Timing> Bench(const reference::Job& job, const subject::Options& options,
                          BenchBudget budget) {
  reference::SetThreads(options.threads);
  reference::Native libtorch(job);
  libtorch.Run();  // If the program is invalid, it is the reference that says why.
  subject::Engine engine = LoadEngine(job, options);

  struct Side {
    std::string name;
    std::function<void()> run;
    std::vector<double> times = {};
  };
  std::array<Side, 2> sides = {
      {{"engine", [&] { engine.Run(job.inputs); }}, {"libtorch", [&] { libtorch.Run(); }}}};
  for (int round = 0; round < kRounds; ++round) {
    for (Side& side : sides) RunRound(side.run, budget, round, side.times);
  }

  std::vector<Timing> timings;
  for (auto& [name, run, times] : sides) {
    std::ranges::sort(times);
    timings.emplace_back(name, job.function->name, options.threads, times.size(),
                         times[times.size() / 2], times.front(), times.back());
  }
  return timings;
}

}  // namespace difftest::harness
