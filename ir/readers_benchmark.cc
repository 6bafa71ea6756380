// From a model's text to its Program, with the file's hash.

#include <benchmark/benchmark.h>

#include "ir/files/file.h"
#include "ir/read.h"
#include "ir/testing.h"

namespace difftest {
namespace {

void Parse(benchmark::State& state, const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return state.SkipWithMessage("the file is absent");
  const FileContents file(path);
  for ([[maybe_unused]] const auto iteration : state)
    benchmark::DoNotOptimize(ParseProgram(file.text(), path));
  state.SetBytesProcessed(state.iterations() * std::ssize(file.text()));
}

BENCHMARK_CAPTURE(Parse, ResNet18, test::SourcePath("corpus/models/resnet18.mlir"));
BENCHMARK_CAPTURE(Parse, T5, test::SourcePath("corpus/models/t5.mlir"));
BENCHMARK_CAPTURE(Parse, OlderResNet18, test::SharedPath("models/resnet18.mlir"));
BENCHMARK_CAPTURE(Parse, OlderMobileNetV3, test::SharedPath("models/mobilenet_v3.mlir"));
BENCHMARK_CAPTURE(Parse, OlderT5, test::SharedPath("models/t5.mlir"));
BENCHMARK_CAPTURE(Parse, Video, test::SharedPath("models/video_segmentation.mil"));

}  // namespace
}  // namespace difftest
