// Guesses about float8: which format its codes are taken for, and how a cast to it rounds.

#include <algorithm>
#include <cmath>

#include "harness/explain/causes/guess_checker.h"
#include "harness/explain/float8_formats.h"
#include "ir/files/file.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

void GuessCastTo(GuessChecker& checker, DType dtype, const Tensor& x) {
  const FloatFormat format = FormatOf(dtype);
  const double largest = format.largest();
  const auto predict = [&](const char* kind, const std::string& text,
                           const std::function<double(double, double)>& code) {
    checker.Predict({.kind = kind, .text = text, .must_be_whole = true}, [&](int64_t i) {
      return Prediction{code(x.At(i), checker.example().oracle.At(i))};
    });
  };
  const auto overflows = [&](double y) { return std::abs(y) > largest + format.HalfUlp(largest); };
  predict("saturation", Format("it does not saturate: past ±{} it overflows", largest),
          [&](double y, double right) {
            return overflows(y) ? std::copysign(format.has_infinity() ? HUGE_VAL : NAN, y) : right;
          });
  for (const double limit : UsualLimitsOf(dtype)) {
    predict("saturation", Format("it saturates at ±{}", limit), [&](double y, double right) {
      return std::abs(y) > limit ? std::copysign(limit, y) : right;
    });
  }
  const auto in_steps = [&](double (*round)(double)) {
    return [&, round](double y, double right) {
      const double step = 2 * format.HalfUlp(y);
      return std::abs(y) < largest ? round(y / step) * step : right;
    };
  };
  predict("rounding", "it truncates toward zero", in_steps([](double y) { return std::trunc(y); }));
  predict("rounding", "ties are rounded away from zero",
          in_steps([](double y) { return std::round(y); }));
  predict("rounding", "subnormal codes are flushed to 0",
          [&](double y, double right) { return std::abs(y) < format.least_normal() ? 0 : right; });
  for (const DType other : FormatsMistakenFor(dtype)) {
    predict("format", Format("it writes the codes of {}, not of {}", Name(other), Name(dtype)),
            [&](double y, double) { return Decode(format, Encode(FormatOf(other), y)); });
  }
}

// Of a scaled product. A case that has been shrunk is too small for the mistakes of a region.
void GuessScales(GuessChecker& checker, const SuspectOperand& scales) {
  const Tensor& x = scales.x;
  const auto guess = [&](const char* kind, const char* how,
                         const std::function<int64_t(int64_t)>& source) {
    checker.Run({kind, Format("{} {}", scales.name, how)}, [&](Variant& variant) {
      variant.Change(scales.step, scales.argument,
                     [&](int64_t i, double) { return x.At(source(i)); });
    });
  };
  if (IsFloat8(x.dtype())) {
    constexpr int64_t kTile = 512;  // Of 128 rows and 4 blocks.
    if (x.size() == kTile)
      guess("block-scale", "is read row by row, though it is swizzled",
            [](int64_t i) { return (i / 4 % 4 * 32 + i / 16) * 4 + i % 4; });
    return;
  }
  if (x.shape().size() != 2) return;
  // The blocks of the first factor lie along its rows, and those of the second along its columns.
  const bool is_first = scales.argument == 2;
  const int64_t blocks = x.shape()[is_first ? 1 : 0];
  const int64_t step = is_first ? 1 : x.shape()[1];
  const auto moved = [=](int64_t by) {
    return [=](int64_t i) {
      const int64_t block = i / step % blocks;
      return i + (std::clamp<int64_t>(block + by, 0, blocks - 1) - block) * step;
    };
  };
  guess("block-scale", "is that of the block before", moved(-1));
  guess("block-scale", "is that of the next block", moved(1));
  if (blocks == 1) guess("scale", "has its first element used for all", [](int64_t) { return 0; });
}

}  // namespace

void GuessFloat8(GuessChecker& checker) {
  const Example& example = checker.example();
  // In a longer region, its mistakes have better names for the operands.
  for (const SuspectOperand& operand :
       example.steps.size() == 1 ? checker.Operands() : std::vector<SuspectOperand>()) {
    const Tensor& x = operand.x;
    if (example.context.steps[operand.step].op == "aten._scaled_mm" &&
        (operand.argument == 2 || operand.argument == 3))
      GuessScales(checker, operand);
    for (const DType other : FormatsMistakenFor(x.dtype())) {
      const std::string text =
          Format("{} is read as {}, not as {}", operand.name, Name(other), Name(x.dtype()));
      checker.Run({"format", text}, [&](Variant& variant) {
        variant.Set(operand.step, operand.argument,
                    TensorFromBytes({x.data<char>(), x.bytes().size()}, other, x.shape()));
      });
    }
  }
  const Step* step = example.step();
  const bool casts =
      step != nullptr && (HasTrait(step->op, reference::Trait::kCopy) || step->op == "onnx.Cast");
  const DType dtype = example.observed.dtype();
  if (casts && !FormatsMistakenFor(dtype).empty() && example.input().defined() &&
      example.input().shape() == example.observed.shape())
    GuessCastTo(checker, dtype, example.input());
}

}  // namespace difftest::harness
