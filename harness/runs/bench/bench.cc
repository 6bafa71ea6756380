#include "harness/runs/bench/bench.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <ctime>
#include <list>
#include <thread>

#include "harness/base/text.h"
#include "harness/engines/engine_subject.h"
#include "harness/runs/bench/contestants.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr int kRounds = 12;
constexpr int kWarmUpRuns = 2;
constexpr int kMostRunsInARound = 100'000;
constexpr size_t kMostProfiledRuns = 51;
constexpr std::array kPeers = {"libtorch", "onnxruntime", "openvino", "llama.cpp"};

struct Contestant {
  size_t race;
  std::string name;
  Timer time;
  bool is_widened = false;
  std::vector<double> times = {};
};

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

// Gives about the time of a run.
double WarmUp(const Timer& time) {
  WaitUntilIdle();
  return std::ranges::min(time(kWarmUpRuns));
}

void RunRound(Contestant& contestant, const BenchOptions& options, int round) {
  const auto until = [&](int rounds) { return options.runs.value_or(0) * rounds / kRounds; };
  if (options.runs && until(round + 1) == until(round)) return;
  const double fitting = std::ceil(options.seconds * 1e3 / kRounds / WarmUp(contestant.time));
  const int runs = options.runs
                       ? until(round + 1) - until(round)
                       : static_cast<int>(std::fmin(std::fmax(fitting, 1), kMostRunsInARound));
  std::ranges::copy(contestant.time(runs), std::back_inserter(contestant.times));
}

Timing TimingOf(Contestant contestant) {
  std::vector<double>& times = contestant.times;
  std::ranges::sort(times);
  const auto quartile = [&](size_t i) { return times[times.size() * i / 4]; };
  return {contestant.name, contestant.is_widened,    times.size(), quartile(2), times.front(),
          times.back(),    quartile(3) - quartile(1)};
}

std::string NameOf(const std::string& peer) { return peer.substr(0, peer.find(':')); }

Timer TimerOf(const std::string& peer, const reference::Job& job, const std::string& gguf,
              const BenchOptions& options) {
  const std::string name = NameOf(peer);
  const std::string own = peer.substr(std::min(name.size() + 1, peer.size()));
  const int threads = options.engine.threads;
  if (name == "libtorch") return TimerOfLibTorch(job);
  if (name == "onnxruntime") return TimerOfOnnxRuntime(job, own, threads);
  return name == "openvino" ? TimerOfOpenVino(job, own, threads)
                            : TimerOfLlama(gguf, options.context, own, threads);
}

// The peer on the faster form of the model. Throws if it runs neither.
Contestant Enter(size_t race, const std::string& peer, const Workload& workload,
                 const BenchOptions& options) {
  Contestant best = {};
  double best_ms = HUGE_VAL;
  const auto attempt = [&](const reference::Job& job, bool is_widened) {
    Timer time = TimerOf(peer, job, workload.gguf, options);
    const double ms = WarmUp(time);
    if (ms < std::exchange(best_ms, std::min(ms, best_ms)))
      best = {race, NameOf(peer), std::move(time), is_widened};
  };
  const bool has_choice = workload.in_f32 && NameOf(peer) != "llama.cpp";
  try {
    attempt(workload.job, false);
  } catch (const std::exception&) {
    if (!has_choice) throw;
  }
  if (has_choice) attempt(*workload.in_f32, true);
  return best;
}

std::vector<std::string> PeersOf(const BenchOptions& options) {
  const std::vector<std::string> all(kPeers.begin(), kPeers.end());
  for (const std::string& peer : options.peers) {
    if (std::ranges::count(all, NameOf(peer)) == 0)
      throw InputError(Format("no peer is called '{}'; choose from {}", peer, Join(all, ", ")));
    if (peer.starts_with("libtorch:")) throw InputError("the peer libtorch takes no options");
  }
  return options.peers.empty() ? all : options.peers;
}

}  // namespace

std::vector<Race> Bench(const std::vector<Workload>& workloads, const BenchOptions& options) {
  const std::vector<std::string> peers = PeersOf(options);
  reference::SetThreads(options.engine.threads);
  const subject::Peaks before = subject::MeasurePeaks(options.engine);
  std::vector<Race> races;
  std::list<subject::Engine> engines;
  std::vector<Contestant> contestants;
  for (size_t i = 0; i < workloads.size(); ++i) {
    const reference::Job& job = workloads[i].job;
    Race& race = races.emplace_back(job.program->path, job.function->name, options.engine.threads);
    for (const Tensor& weight : job.weights) race.weight_bytes += weight.bytes().size();
    reference::Native(job).Run();  // If the program is invalid, it is the reference that says why.
    contestants.emplace_back(
        i, "engine", TimerOfOurs(engines.emplace_back(LoadEngine(job, options.engine)), job));
    for (const std::string& peer : peers) {
      if (NameOf(peer) == "llama.cpp" && workloads[i].gguf.empty() && options.peers.empty())
        continue;
      try {
        contestants.push_back(Enter(i, peer, workloads[i], options));
      } catch (const std::exception& error) {
        race.warnings.push_back(
            Format("{} is left out for {}: {}", NameOf(peer), race.model, error.what()));
      }
    }
  }
  for (int round = 0; round < kRounds; ++round) {
    for (Contestant& contestant : contestants) RunRound(contestant, options, round);
  }
  for (const Contestant& contestant : contestants)
    races[contestant.race].timings.push_back(TimingOf(contestant));

  WaitUntilIdle();
  // Once may fall in a moment when something else has a core.
  const subject::Peaks after = subject::MeasurePeaks(options.engine);
  for (size_t i = 0; subject::Engine& engine : engines) {
    races[i].peaks = {std::max(before.operations_per_second, after.operations_per_second),
                      std::max(before.bytes_per_second, after.bytes_per_second)};
    const auto runs = static_cast<int>(std::min(races[i].timings[0].runs, kMostProfiledRuns));
    races[i].costs = engine.Measure(workloads[i].job.inputs, runs);
    ++i;
  }
  return races;
}

}  // namespace difftest::harness
