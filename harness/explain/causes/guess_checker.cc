#include "harness/explain/causes/guess_checker.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "fuzz/data.h"
#include "harness/base/supervisor.h"
#include "harness/judge/compare.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostSuspects = 4;
constexpr size_t kMostSteps = 40;  // A longer region takes too long to run for each guess.

bool IsSame(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

bool Accepts(const Prediction& prediction, double x, DType dtype) {
  const auto [y, bound] = prediction;
  if (!std::isfinite(bound) || IsSame(x, y)) return true;
  return IsFloat(dtype) ? RoundTo(dtype, y - bound) <= x && x <= RoundTo(dtype, y + bound)
                        : std::abs(x - y) <= bound;
}

// Many faults give these, so to predict one says little.
bool IsPlain(double x) { return x == 0 || !std::isfinite(x); }

// How many more values the prediction rules out than the right value does.
double BitsOf(double x, double oracle, double bound, DType dtype) {
  constexpr double kMostBits = 16;
  const bool is_whole = x == std::round(x) && (!IsFloat(dtype) || std::abs(x) < 256);
  const double step =
      is_whole ? std::max(1.0, bound) : bound + 2 * UnitRoundoff(dtype) * std::abs(x);
  const double error = std::isfinite(oracle) ? std::abs(x - oracle) : std::abs(x);
  return std::min(std::log2(1 + error / step), kMostBits);
}

// The bits that it takes to say which `k` of `n` elements are wrong, at the least.
double PlaceBits(int64_t k, int64_t n) {
  const auto few = static_cast<double>(std::min(k, n - k));
  return few > 0 ? few * std::log2(static_cast<double>(n) / few) : 0;
}

struct Target {
  Case c;
  size_t position;  // Among the results that it returns.
};

Target TargetOf(const Variant& variant, size_t result) {
  Target target = {Excerpt(variant.c, variant.steps), 0};
  for (Variable& x : target.c.variables) x.is_returned = !x.is_leaf();
  const size_t index = target.c.steps.back().results.at(result).index;
  target.position = std::ranges::count(target.c.variables | std::views::take(index), true,
                                       &Variable::is_returned);
  return target;
}

std::optional<reference::Expectation> BoundedExpectation(const Target& target,
                                                         const reference::Profile& profile) {
  const std::optional<reference::Expectation> expected =
      ExpectationOf(target.c, target.position, profile);
  return expected && !expected->is_bounded ? WithEnsembleBound(*expected) : expected;
}

std::optional<size_t> FirstChanged(const Variant& variant, const Case& context) {
  for (const size_t step : variant.steps) {
    if (step < context.steps.size() &&
        !std::ranges::equal(variant.c.steps[step].arguments, context.steps[step].arguments, {},
                            &Argument::value, &Argument::value))
      return step;
  }
  return std::nullopt;
}

// A kernel that ignores an attribute still fills a result of the right size, from its start.
bool Covers(const Shape& whole, const Shape& part) {
  return std::ranges::equal(whole, part, std::greater_equal());
}

int64_t IndexWithin(const Shape& whole, const Shape& part, int64_t flat) {
  if (whole == part) return flat;
  const std::vector<int64_t> index = IndexAt(part, flat);
  int64_t place = 0;
  for (size_t axis = 0; axis < whole.size(); ++axis) place = place * whole[axis] + index[axis];
  return place;
}

}  // namespace

void Variant::Set(size_t step, size_t argument, const Tensor& x) {
  c.steps[step].arguments[argument].value.emplace<Ref>(
      c.Add({Variable::Source::kInput, x.dtype(), x.shape(), x}));
}

void Variant::Change(size_t step, size_t argument, const ElementChange& change) {
  const Tensor& x = c[std::get<Ref>(c.steps[step].arguments[argument].value)].contents;
  Set(step, argument, Changed(x, x.dtype(), change));
}

GuessChecker::GuessChecker(const Example& example, std::set<std::string> only)
    : example_(&example), only_(std::move(only)) {
  if (example.steps.empty() || example.steps.size() > kMostSteps) return;
  // An operand may have been written to since it was traced. If the ops as they stand then give
  // the wrong values, every harmless variant of them would seem to explain those.
  Run({"", only_.empty() ? "" : *only_.begin()}, [](Variant&) {});
  if (!std::exchange(supported_, {}).empty() && !example.wrong.empty()) return;
  for (const size_t step : example.steps | std::views::reverse) {
    const bool is_view = HasTrait(example.context.steps[step].op, reference::Trait::kView);
    if ((suspects_.empty() || !is_view) && suspects_.size() < kMostSuspects)
      suspects_.insert(suspects_.begin(), step);
  }
}

std::vector<SuspectOperand> GuessChecker::Operands() const {
  const Case& context = example_->context;
  std::vector<SuspectOperand> operands;
  for (const size_t step : suspects_) {
    for (size_t i = 0; const auto& [name, value] : context.steps[step].arguments) {
      const auto* ref = std::get_if<Ref>(&value);
      if (ref != nullptr && context[*ref].contents.size() > 0)
        operands.push_back({step, i, NameOf(step, name), context[*ref].contents});
      ++i;
    }
  }
  return operands;
}

std::string GuessChecker::NameOf(size_t step, const std::string& argument) const {
  if (suspects_ == std::vector{step}) return Format("'{}'", argument);
  return Format("'{}' of {}{}", argument, example_->context.steps[step].op,
                std::ranges::count(example_->steps, step) > 0 ? "" : " before it");
}

void GuessChecker::Predict(const Guess& guess, const std::function<Prediction(int64_t)>& predict) {
  constexpr size_t kMostCounted = 64;
  if (!Wants(guess)) return;
  const Tensor& observed = example_->observed;
  const DType dtype = guess.stored_as.value_or(observed.dtype());
  std::set<std::pair<double, double>> counted;
  std::map<double, double> bits;
  int64_t plain = 0;
  int64_t sharp = 0;  // The wrong elements whose right value the guess rules out.
  for (const int64_t i : example_->wrong) {
    const Prediction prediction = predict(i);
    const double x = observed.At(i);
    const double oracle = example_->oracle.At(i);
    if (!Accepts(prediction, x, dtype)) return;
    if (!guess.stored_as && Accepts(prediction, oracle, DType::kF64)) continue;
    ++sharp;
    const auto ordered = [](double v) { return std::isnan(v) ? HUGE_VAL : v; };
    if (counted.size() == kMostCounted || !counted.emplace(ordered(x), ordered(oracle)).second)
      continue;
    // A value that it has given once is no news when it gives it again.
    const bool is_old = std::ranges::count(counted | std::views::keys, x) > 1;
    plain += IsPlain(x) || is_old ? 1 : 0;
    if (!IsPlain(x) && !is_old) bits[x] = BitsOf(x, oracle, prediction.bound, observed.dtype());
  }
  const int64_t wrong = std::ssize(example_->wrong);
  if (2 * sharp < wrong) return;

  Support support = {.guess = guess, .wrong = wrong};
  for (int64_t i = 0; i < observed.size(); ++i) {
    if (example_->ratios[i] <= 1 && !Accepts(predict(i), observed.At(i), dtype))
      ++support.contradictions;
  }

  // A table of fitted numbers is free to match as many elements.
  const double share = guess.fitted > 1 ? std::max(0.0, 1 - 2.0 * guess.fitted / wrong) : 1;
  for (const auto& [value, own] : bits) support.value_bits[value] = share * own;
  support.plain_bits = share * static_cast<double>(plain);
  if (guess.fitted == 0) support.place_bits = PlaceBits(sharp, observed.size() - (wrong - sharp));
  supported_.push_back(std::move(support));
}

void GuessChecker::Accept(const Support& support) {
  if (Wants(support.guess)) supported_.push_back(support);
}

// Whether a variant's plain result is worth the cost of its bound.
bool GuessChecker::IsCloser(const Tensor& y) const {
  constexpr size_t kSamples = 64;
  const auto& [observed, oracle, wrong] =
      std::tie(example_->observed, example_->oracle, example_->wrong);
  if (example_->has_wrong_shape ? y.shape() != observed.shape()
                                : !Covers(y.shape(), observed.shape()))
    return false;
  int balance = 0;
  for (size_t k = 0; k < wrong.size(); k += wrong.size() / kSamples + 1) {
    const double x = observed.At(wrong[k]);
    const double guessed = y.At(IndexWithin(y.shape(), observed.shape(), wrong[k]));
    const double right = oracle.At(wrong[k]);
    const double allowed = std::isfinite(right) ? std::abs(right - x) / 2 : std::abs(x) / 8;
    const bool is_closer = IsSame(guessed, x) || std::abs(guessed - x) < allowed ||
                           (y.dtype() != observed.dtype() && guessed != right);
    balance += is_closer ? 1 : -1;
  }
  return balance >= 0;
}

void GuessChecker::Run(const Guess& guess, const std::function<void(Variant&)>& edit) {
  if (!Wants(guess)) return;
  Variant variant = {example_->context, example_->steps};
  edit(variant);
  const Target target = TargetOf(variant, example_->result);
  const auto results = RunNatively(ToProgram(target.c));
  if (!results) return;
  const Tensor& plain = results->at(target.position);
  if (!IsCloser(guess.stored_as ? fuzz::Converted(plain, *guess.stored_as) : plain)) return;
  const std::optional<reference::Expectation> expected = BoundedExpectation(target, {});
  if (!expected) return;
  const Tensor& observed = example_->observed;
  const Range range = RangeOf(observed.dtype());
  const size_t before = supported_.size();
  Predict(guess, [&](int64_t flat) -> Prediction {
    const int64_t i = IndexWithin(expected->oracle.shape(), observed.shape(), flat);
    const double y = expected->oracle.At(i);
    return {IsFloat(observed.dtype()) ? y : std::clamp(y, range.lowest, range.highest),
            expected->bound.defined() ? expected->bound.At(i) : 0};
  });
  if (supported_.size() > before) supported_.back().step = FirstChanged(variant, example_->context);
}

std::optional<reference::Expectation> GuessChecker::Expect(
    const reference::Profile& profile) const {
  return BoundedExpectation(TargetOf({example_->context, example_->steps}, example_->result),
                            profile);
}

std::optional<reference::Expectation> ExpectationOf(const Case& c, size_t position,
                                                    const reference::Profile& profile) {
  const Running running(Side::kReference);
  const Runnable runnable = ToProgram(c);
  std::optional<reference::Expectation> expected;
  try {
    reference::LockStep lock_step(profile);
    lock_step.Run(JobOf(runnable), [&](const reference::Site& site) {
      if (site.kind == reference::Site::Kind::kResult && site.index == position)
        expected = lock_step.Expect(site);
    });
  } catch (const std::exception&) {
    return std::nullopt;
  }
  return expected;
}

Tensor Changed(const Tensor& x, DType dtype, const ElementChange& change) {
  const Range range = RangeOf(dtype);
  const double highest = std::min(range.highest, 0x1p62);
  Tensor y(dtype, x.shape());
  for (int64_t i = 0; i < x.size(); ++i) {
    double value = change(i, x.At(i));
    if (!IsFloat(dtype)) value = std::isnan(value) ? 0 : std::clamp(value, range.lowest, highest);
    y.Set(i, value);
  }
  return y;
}

}  // namespace difftest::harness
