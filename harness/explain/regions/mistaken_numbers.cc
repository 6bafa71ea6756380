// A number among the arguments is another.

#include <algorithm>
#include <cmath>

#include "harness/explain/regions/mistakes.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr double kLargestEpsilon = 0.01;

bool IsAmong(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

Unknown RealNear(double right) {
  // A number that only hides something has no size of its own.
  if (right == 0 || std::abs(right) > 1e30)
    return {Unknown::Kind::kReal, right, {0.01, 1, 0, -1, 1e-5, -1e4}};
  Unknown number = {Unknown::Kind::kReal, right, {}};
  if (right > 0 && right <= kLargestEpsilon) number.guesses = {right * 10, 1e-3, 1e-5};
  for (const double factor : {1.05, 8.0, 2.0, 0.5, 0.1, 0.01, 0.02, 50.0, 100.0, -1.0, 0.0})
    number.guesses.push_back(right * factor);
  number.guesses.push_back(1);
  return number;
}

bool LeadsTo(const Region& region, size_t step, std::string_view stems, int levels) {
  return std::ranges::any_of(region.UsersOf(region.step(step).results[0]), [&](size_t user) {
    return region.Is(user, stems) || (levels > 1 && region.Is(user, "add masked_fill where") &&
                                      LeadsTo(region, user, stems, levels - 1));
  });
}

// What the field calls that number. Empty if it has no such name.
std::string RoleOf(const Region& region, size_t step, const std::string& name, double right) {
  const bool is_small = right > 0 && right <= kLargestEpsilon;
  if (name == "eps" || (is_small && region.Is(step, "add clamp clamp_min") &&
                        LeadsTo(region, step, "rsqrt sqrt pow div reciprocal", 1)))
    return "the epsilon";
  if (region.Is(step, "pow") && name == "self") return "the base";
  if (!region.Is(step, "mul div") || !LeadsTo(region, step, "softmax _softmax _safe_softmax", 3))
    return "";
  return region.Is(step, "mul") ? "the scale of the softmax's scores"
                                : "the divisor of the softmax's scores";
}

// The number that an argument is, or that it holds as a constant of one element.
std::optional<double> NumberIn(const Region& region, const Argument& argument) {
  const std::string& name = argument.name;
  if (const auto* real = std::get_if<double>(&argument.value))
    return std::isnan(*real) ? std::nullopt : std::optional(*real);
  if (const auto* whole = std::get_if<int64_t>(&argument.value)) {
    constexpr int64_t kLargest = 1 << 30;
    const bool is_amount = !name.starts_with("dim") && !name.ends_with("dtype") &&
                           !IsAmong(name, {"axis", "layout", "memory_format", "end"});
    return is_amount && std::abs(*whole) < kLargest ? std::optional<double>(*whole) : std::nullopt;
  }
  const auto* x = std::get_if<Ref>(&argument.value);
  if (x == nullptr || region[*x].size() != 1 || region[*x].dtype() == DType::kBool)
    return std::nullopt;
  const Ref source = region.Behind(*x);
  const bool is_constant =
      !region.producers[source.index] || region.IsMadeBy(source, "full scalar_tensor");
  return is_constant && !std::isnan(region[*x].At(0)) ? std::optional(region[*x].At(0))
                                                      : std::nullopt;
}

bool TakesReals(const Region& region, const Step& step, const Argument& argument) {
  if (const auto* x = std::get_if<Ref>(&argument.value)) return IsFloat(region[*x].dtype());
  const bool is_scalar = IsAmong(argument.name, {"alpha", "beta", "correction", "exponent", "max",
                                                 "min", "other", "self", "value"});
  return std::holds_alternative<double>(argument.value) ||
         (is_scalar && IsFloat(region.wide[step.results[0]].dtype));
}

void AddArgument(MistakeList& list, size_t step, size_t i) {
  const Region& region = list.region();
  const Argument& argument = region.step(step).arguments[i];
  const std::optional<double> number = NumberIn(region, argument);
  if (!number) return;
  const double right = *number;
  const bool is_real = TakesReals(region, region.step(step), argument);
  const bool is_count =
      IsAmong(argument.name, {"group", "groups", "num_groups", "repeats", "step"});
  const std::string role = RoleOf(region, step, argument.name, right);
  const std::string subject = role.empty() ? Format("'{}' of @", argument.name) : role;
  Place place = list.At(step);
  if (!role.empty()) place.kin.clear();
  const auto set = [=, &region](Editor& e, Operand& value, double x) {
    if (const auto* tensor = std::get_if<Ref>(&value)) {
      value = e.Constant(Tensor::Full(e.DTypeOf(*tensor), region.ShapeOf(*tensor), x));
    } else {
      value = is_real ? Operand(x) : Operand(static_cast<int64_t>(x));
    }
  };
  list.Add({place, "number", role.empty() ? Rarity::kPlain : Rarity::kCommon,
            is_real ? RealNear(right) : WholeNear(right, is_count ? 1 : -HUGE_VAL),
            [=](double x) {
              return Format("{}{} is {:.7g}, not {:.7g}",
                            x == -right && x != 0 ? "a sign is flipped: " : "", subject, x, right);
            },
            [=, &list](double x) {
              return list.Altered(
                  step, [=](Editor& e, Step& copy) { set(e, copy.arguments[i].value, x); });
            }});
  if (role != "the epsilon" || !region.Is(step, "add")) return;
  for (const size_t root : region.readers[region.step(step).results[0].index]) {
    if (!region.Is(root, "sqrt rsqrt")) continue;
    list.Add(list.At(step), "rewrite", Rarity::kPlain,
             "the epsilon is added after the square root, not before it",
             list.Instead(root, [=, &region](Editor& e) {
               const Ref deviation =
                   e("add.Scalar", {e("sqrt", {region.step(step).Reads()[0]}), right});
               return region.Is(root, "sqrt") ? deviation : e("reciprocal", {deviation});
             }));
  }
}

// A slice keeps its length.
void AddSliceOffset(MistakeList& list, size_t step) {
  const Region& region = list.region();
  const std::optional<size_t> axis = AxisOf(region, step);
  const auto* start = region.step(step).Find<int64_t>("start");
  const auto* stride = region.step(step).Find<int64_t>("step");
  if (!axis || (stride != nullptr && *stride != 1)) return;
  const Ref x = region.step(step).Reads()[0];
  const int64_t size = region.ShapeOf(x)[*axis];
  const int64_t length = region.ShapeOf(region.step(step).results[0])[*axis];
  const auto right =
      static_cast<double>(start == nullptr ? 0 : (*start + size) % std::max<int64_t>(size, 1));
  Unknown number = WholeNear(right, 0);
  number.most = static_cast<double>(size - length);
  number.guesses.insert(number.guesses.begin(), {right == 0 ? number.most : 0});
  list.Add({list.At(step), "number", Rarity::kPlain, number,
            [=](double from) { return Format("@ starts at {}, not at {}", from, right); },
            [=, &list](double from) {
              return list.Instead(step, [=](Editor& e) {
                return e("narrow",
                         {x, static_cast<int64_t>(*axis), static_cast<int64_t>(from), length});
              });
            }});
}

// Rotary embeddings often hold their frequencies, which are powers of their base, as a weight.
void AddRotaryBase(MistakeList& list, Ref x) {
  constexpr int64_t kFewestFrequencies = 4;
  const Tensor& values = list.region()[x];
  const int64_t count = values.size();
  if (count < kFewestFrequencies || std::ranges::count(values.shape(), count) == 0 ||
      values.At(0) != 1)
    return;
  const double right = std::pow(values.At(count - 1), -static_cast<double>(count) / (count - 1));
  const auto frequency = [count](double base, int64_t i) {
    return std::pow(base, -static_cast<double>(i) / count);
  };
  for (int64_t i = 0; i < count; ++i) {
    const bool fits = right > 2 && std::abs(values.At(i) / frequency(right, i) - 1) < 0.01;
    if (!fits) return;
  }
  list.Add(
      {list.At(x), "number", Rarity::kCommon, RealNear(right),
       [=](double base) { return Format("the rotary base is {:.7g}, not {:.4g}", base, right); },
       [=, shape = values.shape()](double base) -> Changes {
         return {{x, [=](Editor& e, Ref) {
                    const Tensor other(e.DTypeOf(x), shape);
                    for (int64_t i = 0; i < count; ++i) other.Set(i, frequency(base, i));
                    return e.Constant(other);
                  }}};
       }});
}

}  // namespace

void AddNumberMistakes(MistakeList& list) {
  const Region& region = list.region();
  for (size_t step = 0; step < region.size(); ++step) {
    if (region.Is(step, "slice narrow")) AddSliceOffset(list, step);
    if (!region.Computes(step) && !region.Is(step, "select")) continue;
    for (size_t i = 0; i < region.step(step).arguments.size(); ++i) AddArgument(list, step, i);
  }
  for (const Ref x : region.Values()) {
    if (!region.producers[x.index] && IsFloat(region[x].dtype())) AddRotaryBase(list, x);
  }
}

}  // namespace difftest::harness
