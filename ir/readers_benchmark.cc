// From a model's text to its Program, with the file's hash.

#include <benchmark/benchmark.h>

#include "ir/files/file.h"
#include "ir/mlir/printer.h"
#include "ir/read.h"
#include "ir/testing.h"

namespace difftest {
namespace {

void Parse(benchmark::State& state, const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return state.SkipWithMessage("the file is absent");
  const FileContents file(path);
  for ([[maybe_unused]] const auto iteration : state) {
    std::optional<Program> program = ParseProgram(file.text(), path);
    state.PauseTiming();
    program.reset();
    state.ResumeTiming();
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(file.text()));
}

// Where a file is large, it is so for the weights in it.
void ParseWeights(benchmark::State& state) {
  constexpr int64_t kElements = 1 << 22;
  test::Builder b;
  const std::string text =
      mlir::Print(b.Return({b("relu", {b.Weight(test::Noise({kElements}, 1))})}));
  for ([[maybe_unused]] const auto iteration : state)
    benchmark::DoNotOptimize(ParseProgram(text, "weights"));
  state.SetBytesProcessed(state.iterations() * std::ssize(text));
}

BENCHMARK(ParseWeights);
BENCHMARK_CAPTURE(Parse, ResNet18, test::SourcePath("corpus/models/resnet18.mlir"));
BENCHMARK_CAPTURE(Parse, T5, test::SourcePath("corpus/models/t5.mlir"));
BENCHMARK_CAPTURE(Parse, OlderResNet18, test::SharedPath("models/resnet18.mlir"));
BENCHMARK_CAPTURE(Parse, OlderMobileNetV3, test::SharedPath("models/mobilenet_v3.mlir"));
BENCHMARK_CAPTURE(Parse, OlderT5, test::SharedPath("models/t5.mlir"));
BENCHMARK_CAPTURE(Parse, Video, test::SharedPath("models/video_segmentation.mil"));

}  // namespace
}  // namespace difftest
