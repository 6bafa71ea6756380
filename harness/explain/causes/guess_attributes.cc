// Guesses that the subject ignores an argument, or computes another variant of the op.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "fuzz/op_table.h"
#include "harness/explain/causes/guess_checker.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// What the argument is when it is not given, by the op's generator and by its schema.
std::vector<Operand> DefaultsOf(const Step& step, size_t i) {
  std::vector<Operand> defaults;
  const Operand& value = step.arguments[i].value;
  const std::vector<fuzz::Parameter>& parameters = fuzz::ParametersOf(step.op);
  if (i < parameters.size() && parameters[i].is_optional) {
    const std::optional<double> neutral = parameters[i].neutral;
    const auto* list = std::get_if<Ints>(&value);
    if (!neutral || std::holds_alternative<Ref>(value)) {
      defaults.emplace_back();
    } else if (list != nullptr) {
      defaults.emplace_back(Ints(list->size(), static_cast<int64_t>(*neutral)));
    } else if (std::holds_alternative<bool>(value)) {
      defaults.emplace_back(*neutral != 0);
    } else if (std::holds_alternative<double>(value)) {
      defaults.emplace_back(*neutral);
    } else {
      defaults.emplace_back(static_cast<int64_t>(*neutral));
    }
  } else if (const auto schema = reference::SchemaOf(step.op); i < schema.size()) {
    if (const auto& fallback = schema[i].fallback) defaults.push_back(PlainOperand(*fallback));
  }
  std::erase(defaults, value);
  return value == Operand() ? std::vector<Operand>() : defaults;
}

using NameOf = std::function<std::string(const std::string&)>;

class Attributes {
 public:
  Attributes(const Case& c, size_t step, NameOf name_of)
      : case_(&c), step_(&c.steps[step]), name_of_(std::move(name_of)) {}

  const std::vector<OtherArgument>& guesses() const { return guesses_; }

  void GuessIgnored() {
    for (size_t i = 0; i < step_->arguments.size(); ++i) {
      const std::string& name = step_->arguments[i].name;
      // Those have guesses of their own, which say more.
      constexpr std::array kOthers = {"approximate", "axis", "correction", "dim", "zero_point"};
      if (std::ranges::count(kOthers, name) > 0 &&
          !std::holds_alternative<Ints>(step_->arguments[i].value))
        continue;
      for (const Operand& value : DefaultsOf(*step_, i))
        AsIf({"attribute", Name(i) + " is ignored"}, i, value);
    }
  }

  void GuessOthers() {
    for (size_t i = 0; i < step_->arguments.size(); ++i) {
      const auto& [name, value] = step_->arguments[i];
      if (const std::optional<bool> flag = FlagOf(i)) {
        const bool is_batch =
            name == "training" && step_->op.find("batch_norm") != std::string::npos && !*flag;
        AsIf({"attribute", Format("{} is taken for {}{}", Name(i), !*flag,
                                  is_batch ? ", so it uses the statistics of the batch" : "")},
             i, !*flag);
      }
      if (const auto* list = std::get_if<Ints>(&value)) GuessOrder(i, *list);
      if (name == "dim" || name == "axis") GuessAxis(i);
      if (name == "eps") AsIf({"attribute", Name(i) + " is left out"}, i, 0.0);
      if (name == "divisor_override") GuessDivisor(i);
      if (name == "correction") {
        AsIf({"variant", "the variance is divided by n, not by n - 1"}, i, int64_t{0});
        AsIf({"variant", "the variance is divided by n - 1, not by n"}, i, int64_t{1});
      }
      GuessMode(i);
    }
  }

 private:
  std::string Name(size_t i) const { return name_of_(step_->arguments[i].name); }

  // MIL leaves out a flag that is at its default.
  std::optional<bool> FlagOf(size_t i) const {
    const Operand& value = step_->arguments[i].value;
    if (const auto* flag = std::get_if<bool>(&value)) return *flag;
    const std::vector<fuzz::Parameter>& parameters = fuzz::ParametersOf(step_->op);
    if (value != Operand() || i >= parameters.size() || !parameters[i].neutral) return std::nullopt;
    return parameters[i].neutral != 0;
  }

  const Variable& Input() const { return (*case_)[step_->Reads().at(0)]; }

  void AsIf(const Guess& guess, size_t i, const Operand& value) {
    if (value != step_->arguments[i].value) guesses_.push_back({guess, i, value});
  }

  void GuessOrder(size_t i, const Ints& list) {
    const std::string& name = step_->arguments[i].name;
    if (list.size() == 2 && name != "dims" && name != "perm")
      return AsIf({"attribute", Format("the two numbers of {} are swapped", Name(i))}, i,
                  Ints{list[1], list[0]});
    if (name != "pad") return;
    Ints mirrored = list;
    for (size_t k = 0; k + 1 < list.size(); k += 2) {
      Ints one = list;
      std::swap(one[k], one[k + 1]);
      std::swap(mirrored[k], mirrored[k + 1]);
      AsIf({"attribute", Format("numbers {} and {} of {} are swapped", k, k + 1, Name(i))}, i, one);
    }
    AsIf({"attribute", Name(i) + " pads the opposite sides"}, i, mirrored);
  }

  void GuessAxis(size_t i) {
    if (!std::holds_alternative<int64_t>(step_->arguments[i].value) || step_->Reads().empty())
      return;
    for (int64_t axis = 0; axis < std::ssize(Input().shape); ++axis)
      AsIf({"attribute", Format("{} is taken for {}", Name(i), axis)}, i, axis);
  }

  void GuessDivisor(size_t i) {
    const Ints* kernel = step_->Find<Ints>("kernel_size");
    if (kernel == nullptr || kernel->empty()) return;
    AsIf({"variant", "every window is divided by the whole kernel's size"}, i,
         kernel->front() * kernel->back());
  }

  void GuessMode(size_t i) {
    static const std::map<std::string, std::vector<std::string>> kModes = {
        {"approximate", {"none", "tanh"}},
        {"mode", {"constant", "reflect", "replicate", "circular"}},
        {"pad_type", {"same", "same_lower", "valid"}},
        {"rounding_mode", {"floor", "trunc"}}};
    const std::string& name = step_->arguments[i].name;
    if (!kModes.contains(name)) return;
    for (const std::string& mode : kModes.at(name)) {
      std::string text = Format("{} is taken for '{}'", Name(i), mode);
      if (name == "approximate")
        text = mode == "tanh" ? "gelu is approximated with tanh" : "gelu is exact, with no tanh";
      AsIf({"variant", text}, i, mode);
    }
  }

  const Case* case_;
  const Step* step_;
  NameOf name_of_;
  std::vector<OtherArgument> guesses_;
};

size_t PlaceAmong(const Step& step, std::initializer_list<std::string_view> names) {
  return std::ranges::find_first_of(step.arguments, names, {}, &Argument::name) -
         step.arguments.begin();
}

// That is the same op with its weight and its epsilon scaled.
void GuessSampleVariance(GuessChecker& checker, size_t index) {
  const Step& step = checker.example().context.steps[index];
  const size_t weight = PlaceAmong(step, {"weight", "gamma"});
  if (step.op.find("layer_norm") == std::string::npos || weight == step.arguments.size()) return;
  const Case& context = checker.example().context;
  const auto* given = std::get_if<Ref>(&step.arguments[weight].value);
  const Ints* shape = step.Find<Ints>("normalized_shape");
  if (given == nullptr && shape == nullptr) return;
  const Tensor old = given != nullptr ? context[*given].contents
                                      : Tensor::Full(context[step.Reads().at(0)].dtype, *shape, 1);
  const double share = 1 - 1 / static_cast<double>(old.size());
  checker.Run({"variant", "the variance is divided by n - 1, not by n"}, [&](Variant& variant) {
    variant.Set(index, weight,
                Changed(old, old.dtype(), [&](int64_t, double x) { return x * std::sqrt(share); }));
    for (Argument& argument : variant.c.steps[index].arguments) {
      auto* epsilon = std::get_if<double>(&argument.value);
      if (epsilon != nullptr) *epsilon *= share;
    }
  });
}

void GuessZeroPadding(GuessChecker& checker, size_t index) {
  const Step& step = checker.example().context.steps[index];
  const Ints* padding = step.Find<Ints>("padding");
  if (!step.op.starts_with("aten.max_pool2d") || padding == nullptr || padding->empty()) return;
  checker.Run({"variant", "the padding counts as 0, not as -inf"}, [&](Variant& variant) {
    const Ints pads = {padding->back(), padding->back(), padding->front(), padding->front()};
    Case& c = variant.c;
    const Ref padded = c.Add({});
    c.steps.push_back({"aten.constant_pad_nd", {step.arguments[0], {"pad", pads}}, {padded}});
    c.steps[index].arguments[0].value.emplace<Ref>(padded);
    c.steps[index].arguments[PlaceAmong(step, {"padding"})].value.emplace<Ints>(2, 0);
    variant.steps.insert(std::ranges::find(variant.steps, index), c.steps.size() - 1);
  });
}

NameOf NamesIn(const GuessChecker& checker, size_t step) {
  return [&checker, step](const std::string& argument) { return checker.NameOf(step, argument); };
}

void RunEach(GuessChecker& checker, size_t step, const std::vector<OtherArgument>& others) {
  for (const OtherArgument& other : others) {
    checker.Run(other.guess, [&](Variant& variant) {
      variant.c.steps[step].arguments[other.place].value = other.value;
      if (std::ranges::count(variant.steps, step) == 0)
        variant.steps.insert(std::ranges::lower_bound(variant.steps, step), step);
    });
  }
}

}  // namespace

std::vector<OtherArgument> OtherArguments(const Case& c, size_t step, const NameOf& name_of) {
  Attributes attributes(c, step, name_of);
  attributes.GuessIgnored();
  attributes.GuessOthers();
  return attributes.guesses();
}

void GuessAttributes(GuessChecker& checker) {
  for (const size_t step : checker.suspects()) {
    RunEach(checker, step, OtherArguments(checker.example().context, step, NamesIn(checker, step)));
    GuessSampleVariance(checker, step);
    GuessZeroPadding(checker, step);
  }
}

// An op that was folded into the next may have lost an argument on the way.
void GuessEarlierAttributes(GuessChecker& checker) {
  const Example& example = checker.example();
  std::set<size_t> before;
  for (const auto& [step, i, name, x] : checker.Operands()) {
    const Step* producer =
        example.context.Producer(std::get<Ref>(example.context.steps[step].arguments[i].value));
    if (producer != nullptr) before.insert(producer - example.context.steps.data());
  }
  for (const size_t step : before) {
    const bool is_view = HasTrait(example.context.steps[step].op, reference::Trait::kView);
    if (is_view || std::ranges::count(example.steps, step) > 0) continue;
    Attributes attributes(example.context, step, NamesIn(checker, step));
    attributes.GuessIgnored();
    RunEach(checker, step, attributes.guesses());
  }
}

}  // namespace difftest::harness
