// Both sides against results that coremltools and PyTorch computed. The judge holds the reference
// to those results, and the engine to the reference, within the same bounds.

#include "harness/engines/dump.h"
#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using testing::IsEmpty;

void ExpectPinnedResults(const std::string& name, const std::string& extension) {
  const std::string stem = test::SourcePath("corpus/pinned/" + name);
  const Program program = ReadProgram(stem + extension);
  const RunOptions options = {.data = {.inputs = stem + ".inputs.safetensors",
                                       .may_make_up_inputs = false,
                                       .may_make_up_weights = false}};

  DumpSubject outside(stem + ".results.safetensors");
  const RunResult pinned = RunModel(program, outside, options);
  EXPECT_THAT(Complaints(pinned.ops), IsEmpty());
  EXPECT_THAT(pinned.warnings, IsEmpty());
  for (const std::string& simd : subject::SimdTargets()) {
    for (const std::set<std::string>& disabled : {std::set<std::string>(), {"all"}}) {
      EXPECT_THAT(
          Complaints(
              RunOnEngine(program, options, {.disabled_passes = disabled, .simd = simd}).ops),
          IsEmpty())
          << simd;
    }
  }
}

TEST(Pinned, MilOpsMeanWhatCoremltoolsSays) { ExpectPinnedResults("ops", ".mlmodelc"); }

TEST(Pinned, QuantizationOpsMeanWhatPyTorchSays) { ExpectPinnedResults("quantization", ".mlir"); }

TEST(Pinned, MilOpsAgreeInHalfPrecisionToo) {
  const std::string stem = test::SourcePath("corpus/pinned/ops");
  for (const DType dtype : {DType::kF16, DType::kBF16}) {
    const RunResult result =
        RunOnEngine(ReadProgram(stem + ".mlmodelc"),
                    {.data = {.inputs = stem + ".inputs.safetensors"}, .dtype = dtype});
    EXPECT_THAT(Complaints(result.ops), IsEmpty()) << Name(dtype);
  }
}

}  // namespace
}  // namespace difftest::harness
