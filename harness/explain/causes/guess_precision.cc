// Guesses that the subject keeps fewer bits somewhere: in an operand, in a sum, or in the result.

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "harness/explain/causes/guess_checker.h"
#include "harness/judge/compare.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// Any slight loss looks like truncation in some elements, so a guess of that has to be whole.
enum class Mode : uint8_t { kEven, kAway, kTruncate };

struct Narrowing {
  const char* format;
  int digits;  // With the leading one.
  int least_exponent;
  Mode mode;

  double operator()(double x) const {
    if (x == 0 || !std::isfinite(x)) return x;
    const int last = std::max(std::ilogb(x), least_exponent) - digits + 1;
    const double steps = std::ldexp(x, -last);
    if (mode == Mode::kTruncate) return std::ldexp(std::trunc(steps), last);
    return std::ldexp(mode == Mode::kEven ? std::nearbyint(steps) : std::round(steps), last);
  }

  // Rounding with ties away differs too rarely from rounding to even to be worth telling apart.
  std::string text() const {
    return Format("{} to {}", mode == Mode::kTruncate ? "truncated" : "rounded", format);
  }
};

// TF32 has the digits of f16, and is named only where ties or the range tell it apart.
constexpr auto kNarrowings = std::to_array<Narrowing>({
    {"f16", 11, -14, Mode::kEven},
    {"TF32", 11, -126, Mode::kAway},
    {"TF32", 11, -126, Mode::kEven},
    {"TF32", 11, -126, Mode::kTruncate},
    {"bf16", 8, -126, Mode::kEven},
    {"bf16", 8, -126, Mode::kAway},
    {"bf16", 8, -126, Mode::kTruncate},

    {"f16", 11, -14, Mode::kTruncate},
    {"f32", 24, -126, Mode::kEven},
    {"f32", 24, -126, Mode::kTruncate},
});

int DigitsOf(DType dtype) {
  return IsFloat(dtype) ? -std::ilogb(UnitRoundoff(dtype)) : 8 * static_cast<int>(SizeOf(dtype));
}

// Of a product, the two factors; of another op, its first two tensors.
std::vector<size_t> Factors(const Step& step) {
  std::vector<size_t> places;
  for (size_t i = 0; i < step.arguments.size(); ++i) {
    if (std::holds_alternative<Ref>(step.arguments[i].value)) places.push_back(i);
  }
  if (step.op.ends_with("addmm") && !places.empty()) places.erase(places.begin());
  places.resize(std::min<size_t>(places.size(), 2));
  return places;
}

void GuessNarrowOperands(GuessChecker& checker, size_t index) {
  const Case& context = checker.example().context;
  const Step& step = context.steps[index];
  const auto guess = [&](const std::string& what, const std::vector<size_t>& places) {
    const DType dtype = context[std::get<Ref>(step.arguments[places[0]].value)].contents.dtype();
    for (const Narrowing& narrow : kNarrowings) {
      if (narrow.digits >= DigitsOf(dtype) || (!IsFloat(dtype) && narrow.digits < 24)) continue;
      checker.Run({"narrow-operands", Format("{} {}", what, narrow.text()), 0,
                   narrow.mode == Mode::kTruncate},
                  [&](Variant& variant) {
                    for (const size_t i : places)
                      variant.Change(index, i, [&](int64_t, double x) { return narrow(x); });
                  });
    }
  };
  const std::vector<size_t> factors = Factors(step);
  for (const size_t i : factors) guess(checker.NameOf(index, step.arguments[i].name) + " is", {i});
  if (factors.size() == 2) guess(Format("the operands of {} are", step.op), factors);
}

void GuessNarrowResult(GuessChecker& checker) {
  const Example& example = checker.example();
  auto narrowings = kNarrowings;
  // TF32 is no format that results are stored in.
  std::ranges::stable_partition(narrowings, [](const Narrowing& x) { return x.format[0] != 'T'; });
  for (const Narrowing& narrow : narrowings) {
    const int own = DigitsOf(example.observed.dtype());

    const bool truncates = narrow.mode == Mode::kTruncate;
    if (narrow.digits > own || (narrow.digits == own && (!truncates || narrow.format[0] == 'T')))
      continue;
    checker.Predict({truncates ? "truncation" : "narrow-result", "the result is " + narrow.text(),
                     0, truncates},
                    [&](int64_t i) {
                      const double low = narrow(example.oracle.At(i) - example.BoundAt(i));
                      const double high = narrow(example.oracle.At(i) + example.BoundAt(i));
                      const double x = example.observed.At(i);
                      return Prediction{low <= x && x <= high && narrow(x) == x ? x : low};
                    });
  }
}

bool WrongValuesFit(const Example& example, DType dtype) {
  return std::ranges::all_of(example.wrong, [&](int64_t i) {
    return RoundTo(dtype, example.observed.At(i)) == example.observed.At(i);
  });
}

// As an engine does that keeps every tensor in half precision, and computes in f32.
void GuessHalfStorage(GuessChecker& checker, DType half) {
  const Example& example = checker.example();
  if (IsHalf(example.observed.dtype()) || checker.suspects().empty() ||
      !WrongValuesFit(example, half))
    return;
  const Guess guess = {.kind = "narrow-operands",
                       .text = Format("the operands and the result are rounded to {}", Name(half)),
                       .stored_as = half};
  checker.Run(guess, [&](Variant& variant) {
    for (const size_t step : variant.steps) {
      for (const Ref ref : variant.c.steps[step].Reads()) {
        Tensor& x = variant.c[ref].contents;
        if (IsFloat(x.dtype()))
          x = Changed(x, x.dtype(), [&](int64_t, double value) { return RoundTo(half, value); });
      }
    }
  });
}

void GuessFlushing(GuessChecker& checker) {
  const Example& example = checker.example();
  const DType dtype = example.observed.dtype();
  const double least = IsFloat(dtype) ? FormatOf(dtype).least_normal() : 0;
  const auto is_flushed = [&](int64_t i) {
    return example.observed.At(i) == 0 && std::abs(example.oracle.At(i)) < least;
  };
  Support flushing = {{"denormals", "denormal results are flushed to 0", 0, true}};
  for (int64_t i = 0; i < example.observed.size(); ++i) {
    const double x = example.observed.At(i);
    flushing.contradictions += x != 0 && std::abs(x) < least ? 1 : 0;
  }
  // No other fault singles out these values, so one of them is evidence enough.
  flushing.place_bits = HUGE_VAL;
  if (std::ranges::all_of(example.wrong, is_flushed)) checker.Accept(flushing);

  bool has_denormals = false;
  const auto is_denormal = [](const Tensor& x, double value) {
    return IsFloat(x.dtype()) && value != 0 && std::abs(value) < FormatOf(x.dtype()).least_normal();
  };
  const std::vector<SuspectOperand> operands = checker.Operands();
  for (const auto& [step, argument, name, x] : operands) {
    for (int64_t i = 0; i < x.size() && !has_denormals; ++i)
      has_denormals = is_denormal(x, x.At(i));
  }
  if (!has_denormals) return;
  checker.Run({"denormals", "denormal operands are read as 0"}, [&](Variant& variant) {
    for (const auto& [step, i, name, x] : operands) {
      if (IsFloat(x.dtype()))
        variant.Change(step, i, [&](int64_t, double v) { return is_denormal(x, v) ? 0 : v; });
    }
  });
}

// The order of a sum is the subject's secret, so its values cannot be predicted. But they must lie
// within the bound of such a sum and not far within, and be values that the accumulator can hold.
void GuessAccumulator(GuessChecker& checker, DType accumulator) {
  constexpr double kLeastRatio = 0.02;
  const Example& example = checker.example();
  const Tensor& observed = example.observed;
  // Every value of a result in that very format fits, so there is only the errors' size to go by.
  const bool is_stored_so = observed.dtype() == accumulator;
  const Guess guess = {
      "accumulator",
      Format("its errors are as large as if the sum were kept in {}", Name(accumulator)), 1};
  if (!checker.Wants(guess) || (IsHalf(observed.dtype()) && observed.dtype() != accumulator) ||
      8 * std::ssize(example.wrong) < observed.size() || !WrongValuesFit(example, accumulator) ||
      IsMereGain(example))
    return;
  const auto expected = checker.Expect({.accumulator = accumulator});
  if (!expected || Describe(expected->native) != Describe(observed)) return;
  const Comparison comparison = Compare(observed, *expected);
  if (!Passes(comparison.verdict) || comparison.ratio < kLeastRatio) return;
  Support support = {guess};
  for (const int64_t i : example.wrong) support.value_bits[observed.At(i)] = is_stored_so ? 4 : 8;
  checker.Accept(support);
}

}  // namespace

void GuessPrecision(GuessChecker& checker) {
  constexpr int64_t kCheapElements = 4096;
  const Example& example = checker.example();
  const bool is_float = IsFloat(example.observed.dtype());
  if (is_float) GuessFlushing(checker);
  const ErrorStatistics errors = Distance(example.observed, example.oracle);
  if (is_float && errors.elements > kCheapElements && errors.rms_error > errors.rms_value / 8)
    return;
  if (is_float) GuessNarrowResult(checker);
  bool sums = false;
  for (const size_t step : checker.suspects()) {
    GuessNarrowOperands(checker, step);
    const std::string& op = example.context.steps[step].op;
    sums |= HasTrait(op, reference::Trait::kProduct) || HasTrait(op, reference::Trait::kReduction);
  }
  if (!is_float) return;
  GuessHalfStorage(checker, DType::kBF16);
  GuessHalfStorage(checker, DType::kF16);
  if (!sums) return;
  GuessAccumulator(checker, DType::kBF16);
  GuessAccumulator(checker, DType::kF16);
}

}  // namespace difftest::harness
