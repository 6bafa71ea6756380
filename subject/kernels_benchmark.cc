// Each kernel alone, on shapes from real models. `peak` is its share of what this core can do.

#include <benchmark/benchmark.h>

#include "subject/testing.h"

namespace difftest::subject {
namespace {

using test::Builder;
using test::Ints;
using test::Noise;

// Times the step with the most operations, without the copies on the way in and out.
void Time(benchmark::State& state, Builder& builder, const Builder::Ref& result,
          const Options& options = {}) {
  constexpr int kRuns = 5;
  Engine engine(builder.Return({result}), options);
  StepCost step = {};
  double seconds = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    step =
        std::ranges::max(engine.Measure(builder.inputs(), kRuns).steps, {}, &StepCost::operations);
    state.SetIterationTime(step.seconds);
    seconds += step.seconds;
  }
  static std::map<int, Peaks> peaks;
  if (!peaks.contains(options.threads)) peaks[options.threads] = MeasurePeaks(options);
  const auto rate = [](double amount) {
    return benchmark::Counter(amount, benchmark::Counter::kIsIterationInvariantRate);
  };
  state.counters["FLOP"] = rate(step.operations);
  state.counters["bytes"] = rate(step.bytes);
  state.counters["peak"] = step.operations * static_cast<double>(state.iterations()) / seconds /
                           peaks[options.threads].operations_per_second;
  state.SetLabel(step.kernel);
}

void MatMul(benchmark::State& state) {
  Builder b;
  const Builder::Ref y = b("mm", {b.Input(Noise({state.range(0), state.range(1)}, 1)),
                                  b.Weight(Noise({state.range(1), state.range(2)}, 2))});
  Time(state, b, y, {.threads = static_cast<int>(state.range(3))});
}

Builder::Ref Image(Builder& b, int64_t side, int64_t channels) {
  return b("permute", {b.Input(Noise({1, side, side, channels}, 1)), Ints{0, 3, 1, 2}});
}

void Convolve(benchmark::State& state, bool is_depthwise, const Options& options) {
  const int64_t channels = state.range(1);
  const int64_t taps = state.range(2);
  Builder b;
  const Builder::Ref y =
      b("conv2d", {Image(b, state.range(0), channels),
                   b.Weight(Noise({channels, is_depthwise ? 1 : channels, taps, taps}, 2)),
                   b.Weight(Noise({channels}, 3)), Ints{1, 1}, Ints{taps / 2, taps / 2}, Ints{1, 1},
                   is_depthwise ? static_cast<int>(channels) : 1});
  Time(state, b, b("relu", {y}), options);
}

void Direct(benchmark::State& state) { Convolve(state, false, {.disabled_passes = {"winograd"}}); }
void Winograd(benchmark::State& state) { Convolve(state, false, {}); }
void Depthwise(benchmark::State& state) { Convolve(state, true, {}); }

void Softmax(benchmark::State& state) {
  Builder b;
  Time(state, b, b("softmax.int", {b.Input(Noise({state.range(0), state.range(1)}, 1)), -1}));
}

void Usual(benchmark::Benchmark* family) { family->UseManualTime()->Unit(benchmark::kMicrosecond); }

void Layers(benchmark::Benchmark* family) {
  Usual(family->ArgNames({"side", "channels", "taps"}));
  for (int64_t side = 56, channels = 64; side >= 7; side /= 2, channels *= 2)
    family->Args({side, channels, 3});
}

BENCHMARK(MatMul)
    ->Apply(Usual)
    ->ArgNames({"m", "k", "n", "threads"})
    ->Args({1024, 1024, 1024, 1})
    ->Args({1024, 1024, 1024, 2})
    ->Args({128, 512, 2048, 1})
    ->Args({4, 512, 32128, 1})
    ->Args({3136, 16, 72, 1});
BENCHMARK(Direct)->Apply(Layers);
BENCHMARK(Winograd)->Apply(Layers);
BENCHMARK(Depthwise)->Apply(Layers)->Args({14, 240, 5});
BENCHMARK(Softmax)->Apply(Usual)->Args({1024, 128});

}  // namespace
}  // namespace difftest::subject
