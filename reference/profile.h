#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/dtype.h"
#include "ir/op_name.h"

namespace difftest::reference {

// A plain rule that a user sets in place of an op's bound: |x − y| ≤ atol + rtol·|y|.
struct Tolerance {
  std::string op;  // A whole name, or its part up to a dot.
  double rtol = 0;
  double atol = 0;
  std::string reason = {};

  bool operator==(const Tolerance&) const = default;
};

enum class Gpu : uint8_t { kNone, kVolta, kAmpere, kAda, kHopper, kBlackwell };

// What one of ggml's kernels does besides what its op means.
struct GgmlKernel {
  // How it rounds activations to bytes, for a product with blocks. It multiplies them by 127 over
  // their largest, or by the reciprocal of their step.
  enum class Codes : uint8_t { kNone, kToEven, kAwayByStep, kToEvenByStep, kAny };

  Codes codes = Codes::kNone;
  bool narrows_floats = false;  // It rounds them to the dtype of f16 or bf16 weights or keys.
  bool sums_in_half = false;
  bool attends_in_half = false;
  bool has_tables = false;  // Its GELU is a table in f16.
  double wave_error = 0;    // Of a sine or a cosine, beyond a few ulp.

  bool operator==(const GgmlKernel&) const = default;
};

// What an engine declares that it trades for speed. Each field widens only the bounds it concerns.
struct Profile {
  enum class Inputs : uint8_t { kExact, kTf32, kBF16, kF16 };

  DType accumulator = DType::kF32;    // Of sums, where they would otherwise be in f32.
  Inputs inputs = Inputs::kExact;     // What a product's operands are narrowed to.
  std::optional<DType> storage = {};  // What any wider float may be rounded to.
  bool flushes_denormals = false;
  int winograd_tile = 0;          // 2 or 4: the m of F(m×m, 3×3).
  int winograd_channels = 1;      // The fewest input channels, in a group, that it uses that for.
  bool computes_in_half = false;  // Each step of an op on f16 or bf16 rounds to that dtype.
  bool folds_in_half = false;     // What it folds into an f16 or bf16 product, it stores as that.
  bool stores_steps = false;      // It splits ops into steps, and stores those in half precision.
  bool moves_scales = false;  // It may apply the scale of a product's operand to the sum instead.
  bool rounds_bias = false;   // To a whole number of steps, in a product of dequantized operands.
  bool keeps_excess_precision = false;  // It may go on from more bits than it shows of a value.
  Gpu gpu = Gpu::kNone;                 // Whose tensor cores and intrinsics it may use.
  bool tf32_convolutions = false;       // Whatever `inputs` says of other products.
  bool narrows_f16_parts = false;       // It may split a product's sum, and store the parts in f16,
  bool narrows_bf16_parts = false;      // or in bf16, if the result has that dtype.
  bool accumulates_fast = false;        // Its float8 sums may never be moved to f32.
  bool defers_zero_points = false;      // It scales a code and its zero point apart.
  bool recomputes = false;    // A value that it shows need not be the one that it goes on from.
  bool varies_order = false;  // So that a sum's bits may change from run to run.
  bool has_ggml_kernels = false;
  bool has_ggml_gpu_kernels = false;
  bool attends_in_half = false;  // ggml's flash attention adds up f16 values in f16.
  // These two are the judge's: the kernel that it is trying, and the place of the one to try first.
  GgmlKernel ggml_kernel = {};
  size_t likely_ggml_kernel = 0;
  // For exp, log, sigmoid, silu, tanh and softmax, beyond a library's few ulp.
  double activation_relative = 0;
  double activation_absolute = 0;
  std::vector<Tolerance> tolerances = {};

  Inputs InputsOf(bool is_convolution) const {
    return is_convolution && tf32_convolutions && inputs != Inputs::kBF16 ? Inputs::kTf32 : inputs;
  }
  // TF32 and bf16 are the first bits of an f32, so an engine may just cut the others off.
  bool truncates_inputs() const {
    return InputsOf(true) == Inputs::kTf32 || inputs == Inputs::kBF16;
  }

  // The first that fits, or null.
  const Tolerance* ToleranceFor(std::string_view op) const {
    for (const Tolerance& tolerance : tolerances) {
      if (SelectsOp(tolerance.op, op)) return &tolerance;
    }
    return nullptr;
  }

  bool operator==(const Profile&) const = default;
};

inline FloatFormat FormatOfInputs(Profile::Inputs inputs) {
  constexpr std::array kFormats = {formats::kF32, formats::kTf32, formats::kBF16, formats::kF16};
  return kFormats.at(static_cast<size_t>(inputs));
}

}  // namespace difftest::reference
