// Guesses about rounding to whole numbers, zero points, scales, and integers that overflow.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "fuzz/data.h"
#include "harness/explain/causes/guess_checker.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

struct Rounding {
  const char* text;
  double (*round)(double x, double zero_point);
};

constexpr auto kRoundings = std::to_array<Rounding>({
    {"ties are rounded away from zero", [](double x, double) { return std::round(x); }},
    {"ties are rounded up", [](double x, double) { return std::floor(x + 0.5); }},
    {"ties are rounded down", [](double x, double) { return std::ceil(x - 0.5); }},
    {"the zero point is added before rounding, which tips ties",
     [](double x, double zero) { return std::nearbyint(x + zero) - zero; }},
    {"it rounds to the nearest", [](double x, double) { return std::nearbyint(x); }},
    {"it truncates toward zero", [](double x, double) { return std::trunc(x); }},
    {"it rounds down", [](double x, double) { return std::floor(x); }},
    {"it rounds up", [](double x, double) { return std::ceil(x); }},
});

double Wrapped(double x, int bits, bool is_signed) {
  const double span = std::ldexp(1, bits);
  return x - span * std::floor(x / span + (is_signed ? 0.5 : 0));
}

// A scale, a zero point or a divisor, for each element of the step's first operand.
class PerElement {
 public:
  PerElement(const Case& c, const Step& step, std::string_view name, double fallback)
      : values_(Tensor::Full(DType::kF64, {}, fallback)) {
    if (const auto* real = step.Find<double>(name)) values_.Set(0, *real);
    if (const auto* whole = step.Find<int64_t>(name)) values_.Set(0, static_cast<double>(*whole));
    const auto* ref = step.Find<Ref>(name);
    if (ref != nullptr && c[*ref].contents.size() > 0) values_ = c[*ref].contents;
    const Shape& shape = c[step.Reads()[0]].shape;
    const auto* axis = step.Find<int64_t>("axis");
    const int64_t rank = std::ssize(shape);
    for (int64_t k = rank - 1; axis != nullptr && k > 0 && k > (*axis + rank) % rank; --k)
      stride_ *= shape[k];
  }

  double operator()(int64_t i) const { return values_.At(i / stride_ % values_.size()); }

 private:
  Tensor values_;
  int64_t stride_ = 1;
};

bool Has(const Step& step, std::string_view part) {
  return step.op.find(part) != std::string::npos;
}

// The op gets a quotient that is whole already, and so does all but the rounding.
void GuessRounding(GuessChecker& checker, size_t index) {
  const Case& context = checker.example().context;
  const Step& step = context.steps[index];
  const Tensor x = context[step.Reads()[0]].contents;
  const bool quantizes = Has(step, "quantize") && !Has(step, "dequantize");
  const bool divides = Has(step, "floor_div") || Has(step, "Tensor_mode");
  const bool casts = IsFloat(x.dtype()) && !IsFloat(context[step.results[0]].dtype) &&
                     (Has(step, "cast") || Has(step, "to") || Has(step, "convert"));
  if (!quantizes && !divides && !casts && !Has(step, ".round")) return;
  const char* divisor = context.is_mil() ? "y" : "other";
  const PerElement unit(context, step, divides ? divisor : "scale", 1);
  const PerElement zero(context, step, "zero_point", 0);
  for (const Rounding& rounding : kRoundings) {
    checker.Run({"rounding", rounding.text}, [&](Variant& variant) {
      variant.Change(index, 0, [&](int64_t i, double value) {
        const double steps = value / unit(i);
        if (!std::isfinite(steps)) return value;
        // A quarter more keeps a quotient from falling short of its whole number.
        const double slack = divides && IsFloat(x.dtype()) ? 0.25 : 0;
        return (rounding.round(steps, zero(i)) + slack) * unit(i);
      });
    });
  }
  if (!divides || !IsHalf(x.dtype()) || x.shape() != checker.example().observed.shape()) return;
  checker.Predict(
      {"rounding", Format("the quotient is rounded to {} before it is floored", Name(x.dtype()))},
      [&](int64_t i) { return Prediction{std::floor(RoundTo(x.dtype(), x.At(i) / unit(i)))}; });
}

void GuessChanged(GuessChecker& checker, size_t step, size_t argument, const Guess& guess,
                  const std::function<double(double)>& change) {
  checker.Run(guess, [&](Variant& variant) {
    Operand& changed = variant.c.steps[step].arguments[argument].value;
    if (auto* real = std::get_if<double>(&changed)) *real = change(*real);
    if (auto* whole = std::get_if<int64_t>(&changed))
      *whole = static_cast<int64_t>(change(static_cast<double>(*whole)));
    if (std::holds_alternative<Ref>(changed))
      variant.Change(step, argument, [&](int64_t, double x) { return change(x); });
  });
}

void GuessParameters(GuessChecker& checker, size_t index) {
  const Step& step = checker.example().context.steps[index];
  for (size_t i = 0; i < step.arguments.size(); ++i) {
    const std::string name = checker.NameOf(index, step.arguments[i].name);
    const auto guess = [&](const char* kind, const std::string& how, const auto& change) {
      GuessChanged(checker, index, i, {kind, Format("{} {}", name, how)}, change);
    };
    if (step.arguments[i].name == "zero_point") {
      guess("zero-point", "is ignored", [](double) { return 0; });
      guess("zero-point", "has the wrong sign", [](double x) { return -x; });
      for (const int by : {1, -1, 128, -128})
        guess("zero-point", Format("is off by {:+}", by), [by](double x) { return x + by; });
    }
    if (step.arguments[i].name == "scale") {
      guess("scale", "is ignored", [](double) { return 1; });
      guess("scale", "is inverted", [](double x) { return 1 / x; });
      for (const auto& [top, bottom] :
           {std::pair(2, 1), {1, 2}, {127, 128}, {128, 127}, {255, 256}, {256, 255}}) {
        guess("scale", Format("is off by a factor of {}/{}", top, bottom),
              [factor = 1.0 * top / bottom](double x) { return x * factor; });
      }
    }
  }
}

void GuessWrappedCodes(GuessChecker& checker, const Step& step) {
  const Example& example = checker.example();
  const Tensor x = example.input();
  if (!Has(step, "quantize") || x.shape() != example.observed.shape()) return;
  const PerElement scale(example.context, step, "scale", 1);
  const PerElement zero(example.context, step, "zero_point", 0);
  const DType dtype = example.observed.dtype();
  if (!IsFloat(x.dtype())) {
    checker.Predict({"overflow", "code - zero point wraps around in 8 bits"}, [&](int64_t i) {
      const double y = Wrapped(x.At(i) - zero(i), 8, true) * scale(i);
      return Prediction{y, 4 * UnitRoundoff(dtype) * std::abs(y)};
    });
  } else if (!IsFloat(dtype)) {
    checker.Predict({"overflow", "codes wrap around in place of saturating"}, [&](int64_t i) {
      const double code = std::nearbyint(x.At(i) / scale(i)) + zero(i);
      return Prediction{Wrapped(code, 8 * SizeOf(dtype), RangeOf(dtype).lowest < 0)};
    });
  }
}

// x86 without VNNI multiplies bytes so.
void GuessSaturatingPairs(GuessChecker& checker, const Step& step) {
  const Example& example = checker.example();
  const Refs reads = step.Reads();
  if (reads.size() != 2 || example.observed.shape().size() != 2) return;
  const Tensor& a = example.context[reads[0]].contents;
  const Tensor& b = example.context[reads[1]].contents;
  if (SizeOf(a.dtype()) != 1 || a.shape().size() != 2 || b.shape().size() != 2 ||
      a.shape()[1] != b.shape()[0] || example.observed.shape() != Shape{a.shape()[0], b.shape()[1]})
    return;
  const int64_t depth = a.shape()[1];
  const int64_t columns = b.shape()[1];
  checker.Predict({"saturation", "pairs of products saturate in 16 bits"}, [&](int64_t i) {
    const auto term = [&](int64_t k) {
      return a.At(i / columns * depth + k) * b.At(k * columns + i % columns);
    };
    double sum = example.oracle.At(i);
    for (int64_t k = 0; k + 1 < depth; k += 2)
      sum += std::clamp(term(k) + term(k + 1), -32768.0, 32767.0) - term(k) - term(k + 1);
    return Prediction{sum};
  });
}

void GuessIntegerWidths(GuessChecker& checker) {
  const Example& example = checker.example();
  const DType dtype = example.observed.dtype();
  for (const auto& [step, i, name, x] : checker.Operands()) {
    if (x.dtype() != DType::kU8 && x.dtype() != DType::kI8) continue;
    const bool is_unsigned = x.dtype() == DType::kU8;
    const auto misread = [&](int64_t, double value) { return Wrapped(value, 8, is_unsigned); };
    checker.Run({"sign", Format("{} is read as {}signed", name, is_unsigned ? "" : "un")},
                [&](Variant& variant) { variant.Set(step, i, Changed(x, DType::kI16, misread)); });
  }
  if (IsFloat(dtype) || dtype == DType::kBool) return;
  for (int bits = 8; std::cmp_less(bits, 8 * SizeOf(dtype)); bits *= 2) {
    checker.Predict(
        {"overflow", Format("the result wraps around in {} bits", bits)},
        [&](int64_t i) { return Prediction{Wrapped(example.oracle.At(i), bits, true)}; });
  }
  if (checker.suspects().empty() || dtype == DType::kI64) return;
  checker.Run({"saturation", "it saturates where PyTorch wraps around"}, [&](Variant& variant) {
    for (const auto& [step, i, name, x] : checker.Operands()) {
      if (x.dtype() == dtype) variant.Set(step, i, fuzz::Converted(x, DType::kI64));
    }
  });
}

}  // namespace

void GuessQuantization(GuessChecker& checker) {
  for (const size_t index : checker.suspects()) {
    const Step& step = checker.example().context.steps[index];
    if (step.arguments.empty() || !std::holds_alternative<Ref>(step.arguments[0].value)) continue;
    GuessRounding(checker, index);
    GuessParameters(checker, index);
    if (&step != checker.example().step()) continue;
    GuessWrappedCodes(checker, step);
    GuessSaturatingPairs(checker, step);
  }
  GuessIntegerWidths(checker);
}

}  // namespace difftest::harness
