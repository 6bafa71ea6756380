#include "harness/runs/language/porting_mistakes.h"

#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <functional>
#include <ranges>

#include "harness/inputs/traced_case.h"
#include "harness/runs/language/layers.h"
#include "ir/format.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

using StepList = std::vector<size_t>;

class MistakeSearch {
 public:
  explicit MistakeSearch(const Parting& parting)
      : parting_(&parting), c_(&parting.model->c), error_(ErrorAfter([](Case&) {})) {}

  std::optional<Note> Run() const {
    for (const auto search : {&MistakeSearch::WrongLayout, &MistakeSearch::WrongActivation,
                              &MistakeSearch::WrongOperands, &MistakeSearch::WrongNumber,
                              &MistakeSearch::WrongWeight}) {
      if (std::optional<Note> note = (this->*search)()) return note;
    }
    return std::nullopt;
  }

 private:
  using Change = std::function<void(Case&)>;

  double ErrorAfter(const Change& change) const {
    Case changed = *c_;
    change(changed);
    Case part = Excerpt(changed, parting_->steps);
    ForgetResults(part);
    for (Variable& x : part.variables) {
      x.is_returned = !x.is_leaf() && ElementCount(x.shape) == parting_->expected.size();
      x.is_ignored = true;
    }
    double least = HUGE_VAL;
    for (const Tensor& y : RunNatively(ToProgram(part)).value_or(std::vector<Tensor>())) {
      double squares = 0;
      for (int64_t i = 0; i < y.size(); ++i)
        squares += std::pow(y.At(i) - parting_->expected.At(i), 2);
      least = std::fmin(least, std::sqrt(squares));
    }
    return least;
  }

  // It leaves next to nothing of the error, or no more than f32 does.
  bool Mends(const Change& change) const {
    double squares = 0;
    for (int64_t i = 0; i < parting_->expected.size(); ++i)
      squares += std::pow(parting_->expected.At(i), 2);
    const double left = ErrorAfter(change);
    return left < error_ / 4 && left < std::max(error_ / 200, 1e-6 * std::sqrt(squares));
  }

  // All those that have the argument, as one number of the file's sets them; and then each alone.
  std::vector<StepList> StepsWith(std::string_view argument) const {
    std::vector<StepList> choices(1);
    for (const size_t i : parting_->steps) {
      if (std::ranges::count(c_->steps[i].arguments, argument, &Argument::name) == 0) continue;
      choices[0].push_back(i);
      choices.push_back({i});
    }
    if (choices.size() <= 2) choices.pop_back();
    return choices;
  }

  static Change Setting(const StepList& steps, std::string_view argument, const Operand& value) {
    return [=](Case& c) {
      for (const size_t i : steps)
        std::ranges::find(c.steps[i].arguments, argument, &Argument::name)->value = value;
    };
  }

  const std::string& NameOf(Ref ref) const { return parting_->model->names[ref.index]; }

  std::optional<Note> WrongLayout() const {
    for (const StepList& steps : StepsWith("mode")) {
      const Step& rope = c_->steps[steps[0]];
      const bool pairs_neighbours = *rope.Find<int64_t>("mode") == 0;
      if (Mends(Setting(steps, "mode", int64_t{pairs_neighbours ? 2 : 0}))) {
        return Note{"layout",
                    pairs_neighbours
                        ? "the rows of each head are not permuted, though this "
                          "architecture's rotary embedding pairs neighbouring channels"
                        : "the rows of each head are permuted, though this architecture's "
                          "rotary embedding pairs the halves of a head"};
      }
      const int64_t own = *rope.Find<int64_t>("n_dims");
      const int64_t head = (*c_)[rope.results[0]].shape.back();
      for (const int64_t width : {head, head * 3 / 4, head / 2, head / 4}) {
        if (!Mends(Setting(steps, "n_dims", width))) continue;
        return Note{"attribute", Format("the rotary embedding turns {} channels of a head, and {} "
                                        "in the source",
                                        own, width)};
      }
    }
    return std::nullopt;
  }

  std::optional<Note> WrongActivation() const {
    static const std::vector<std::vector<std::string>> kFamilies = {
        {"gelu", "gelu_erf", "gelu_quick", "relu", "silu"},
        {"geglu", "geglu_erf", "geglu_quick", "reglu", "swiglu"}};
    for (const size_t i : parting_->steps) {
      const std::string_view own = StemOf(c_->steps[i].op);
      for (const std::vector<std::string>& family : kFamilies) {
        for (const std::string& other : family) {
          if (std::ranges::count(family, own) > 0 &&
              Mends([&](Case& c) { c.steps[i].op = "ggml." + other; }))
            return Note{"attribute",
                        Format("its activation is {}, and {} in the source", own, other)};
        }
      }
    }
    return std::nullopt;
  }

  Refs Weights() const {
    Refs weights;
    for (const size_t i : parting_->steps) {
      std::ranges::copy_if(c_->steps[i].Reads(), std::back_inserter(weights), [&](Ref ref) {
        return parting_->weights->contains(NameOf(ref)) && (*c_)[ref].is_leaf();
      });
    }
    return weights;
  }

  std::optional<Note> WrongOperands() const {
    const Refs weights = Weights();
    for (const Ref a : weights) {
      for (const Ref b : weights) {
        if (a.index < b.index && (*c_)[a].shape == (*c_)[b].shape &&
            Mends([&](Case& c) { std::swap(c[a].contents, c[b].contents); }))
          return Note{"operand", Format("{} and {} have changed places", NameOf(a), NameOf(b))};
      }
      const auto transposed = [&](Case& c) {
        const Tensor x = c[a].contents;
        const int64_t side = x.shape()[0];
        c[a].contents = x.Clone();
        for (int64_t i = 0; i < x.size(); ++i)
          c[a].contents.Set(i, x.At(i % side * side + i / side));
      };
      if (const Shape& shape = (*c_)[a].shape; shape == Shape(2, shape[0]) && Mends(transposed))
        return Note{"layout", Format("{} is the transpose of what it should be", NameOf(a))};
      for (const double shift : {1.0, -1.0}) {
        const auto shifted = [&](Case& c) {
          c[a].contents = c[a].contents.Clone();
          for (float& x : c[a].contents.elements<float>()) x += static_cast<float>(shift);
        };
        if ((*c_)[a].shape.size() == 1 && Mends(shifted))
          return Note{"operand",
                      Format("{} is too {} by 1", NameOf(a), shift > 0 ? "low" : "high")};
      }
    }
    return std::nullopt;
  }

  // The error falls toward the right number from far away, on a scale of powers.
  std::optional<Note> WrongNumber() const {
    static const std::vector<std::pair<std::string, std::string>> kNumbers = {
        {"eps", "the norm's epsilon"},
        {"freq_base", "the rotary base"},
        {"freq_scale", "the scale of the rotary angles"},
        {"scale", "the scale"},
        {"softcap", "the cap on the scores"}};
    constexpr double kStep = 0.25;
    constexpr int kStepsEachWay = 24;
    for (const auto& number : kNumbers) {
      const std::string& argument = number.first;
      for (const StepList& steps : StepsWith(argument)) {
        const double own = *c_->steps[steps[0]].Find<double>(argument);
        if (own == 0 && argument != "eps") continue;
        const auto value = [&](double power) {
          return (own == 0 ? 1e-6 : own) * std::pow(10, power);
        };
        const auto error = [&](double power) {
          return std::pow(ErrorAfter(Setting(steps, argument, value(power))), 2);
        };
        std::pair best(HUGE_VAL, 0.0);
        for (int i = -kStepsEachWay; i <= kStepsEachWay; ++i)
          best = std::min(best, std::pair(error(i * kStep), i * kStep));
        constexpr int kBits = 24;
        const double found = value(boost::math::tools::brent_find_minima(error, best.second - kStep,
                                                                         best.second + kStep, kBits)
                                       .first);
        if (!Mends(Setting(steps, argument, found))) continue;
        return Note{"attribute",
                    Format("{} of {} is {:.6g}, and about {:.4g} in the source", number.second,
                           NameOf(c_->steps[steps[0]].results[0]), own, found)};
      }
    }
    return std::nullopt;
  }

  std::optional<Note> WrongWeight() const {
    // A converter may change every norm's weights by design.
    const auto is_changed_vector = [](const RestoredWeight& weight) {
      return weight.values.shape().size() == 1 && !weight.fault.empty();
    };
    const bool changes_vectors =
        std::ranges::count_if(*parting_->weights | std::views::values, is_changed_vector) > 2;
    for (const Ref ref : Weights()) {
      const RestoredWeight& weight = parting_->weights->at(NameOf(ref));
      if (!weight.origin.empty() && LayerInPath(weight.origin) != LayerInPath(NameOf(ref)))
        return Note{"operand", Format("{} is the source's {}", NameOf(ref), weight.origin)};
      if (!weight.fault.empty() && !(changes_vectors && is_changed_vector(weight)))
        return Note{"operand", Format("{} {}", NameOf(ref), weight.fault)};
    }
    return std::nullopt;
  }

  const Parting* parting_;
  const Case* c_;
  double error_;
};

}  // namespace

std::optional<Note> FindPortingMistake(const Parting& parting) {
  return MistakeSearch(parting).Run();
}

}  // namespace difftest::harness
