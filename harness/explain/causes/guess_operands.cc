// Guesses that the subject reads something else than an op's operand, or only part of it.

#include <algorithm>
#include <cmath>

#include "fuzz/data.h"
#include "harness/explain/causes/guess_checker.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// The elements of `stored` in their order, under another shape. Zeros follow its end.
Tensor Reinterpreted(const Tensor& stored, const Shape& shape) {
  return Changed(Tensor::Full(stored.dtype(), shape, 0), stored.dtype(),
                 [&](int64_t i, double) { return i < stored.size() ? stored.At(i) : 0; });
}

class OperandGuesser {
 public:
  OperandGuesser(GuessChecker& checker, const SuspectOperand& operand)
      : checker_(&checker),
        context_(&checker.example().context),
        step_(operand.step),
        argument_(operand.argument),
        name_(operand.name),
        x_(operand.x) {}

  void GuessStrides() const {
    const Step* view = Producer();
    if (view == nullptr || !IsView(*view)) return;
    const Tensor base = (*context_)[view->Reads()[0]].contents;
    if (view->op.starts_with("aten.slice") && base.shape().size() == x_.shape().size()) {
      AsIf({"layout", name_ + " is a slice, and is read without its offset"}, [&] {
        Tensor start = base;
        for (size_t axis = 0; axis < base.shape().size(); ++axis)
          start = fuzz::Resized(start, axis, 0, x_.shape()[axis]);
        return start;
      });
    }
    AsIf({"layout", name_ + " is a view, and is read as if it were dense"},
         [&] { return Reinterpreted(base, x_.shape()); });
  }

  void GuessOrder() const {
    const Shape& shape = x_.shape();
    if (shape.size() == 1 && x_.size() > 1) {
      AsIf({"layout", name_ + " is broadcast along the wrong axis"},
           [&] { return Reinterpreted(x_, {x_.size(), 1}); });
      if (argument_ > 0 && IsParameter())
        Moved("layout", "has its first element used for all", [](int64_t) { return 0; });
    }
    if (shape.size() < 2) return;
    const int64_t columns = shape.back();
    const int64_t rows = shape[shape.size() - 2];
    const int64_t plane = rows * columns;
    Moved("transposition", "is read transposed",
          [&](int64_t i) { return i / plane * plane + i % columns * rows + i % plane / columns; });
    if (shape.size() != 4) return;
    const int64_t image = shape[1] * plane;
    Moved("transposition", "is read as if it were channels-last",
          [&](int64_t i) { return i / image * image + i % plane * shape[1] + i % image / plane; });
    Moved("transposition", "has its first two axes swapped", [&](int64_t i) {
      return (i % image / plane * shape[0] + i / image) * plane + i % plane;
    });
    Moved("transposition", "is flipped along height and width",
          [&](int64_t i) { return i / plane * plane + plane - 1 - i % plane; });
  }

  void GuessOthers() const {
    const Step& step = context_->steps[step_];
    for (size_t i = 0; i < step.arguments.size(); ++i) {
      const auto* ref = std::get_if<Ref>(&step.arguments[i].value);
      if (ref == nullptr || i == argument_) continue;
      const Tensor& other = (*context_)[*ref].contents;
      if (Describe(other) != Describe(x_)) continue;
      const std::string& name = step.arguments[i].name;
      AsIf({"operand", Format("{} holds the values of '{}'", name_, name)}, [&] { return other; });
      if (i < argument_) continue;
      checker_->Run({"operand", Format("{} and '{}' are swapped", name_, name)}, [&](Variant& v) {
        v.Set(step_, argument_, other);
        v.Set(step_, i, x_);
      });
    }
  }

  // As a wrong rewrite of the two ops would have it.
  void GuessRewrites() const {
    const Step* before = Producer();
    if (before == nullptr || IsView(*before)) return;
    const Ref source = before->Reads()[0];
    if ((*context_)[source].shape != x_.shape()) return;
    const Step& step = context_->steps[step_];
    AsIf({"rewrite", Format("the {} before {} is skipped", before->op, step.op)},
         [&] { return (*context_)[source].contents; });
    if (step.Reads().size() != 1 || &step != checker_->example().step() ||
        before->results.size() != 1)
      return;
    checker_->Run({"rewrite", Format("{} is applied before {}, not after it", step.op, before->op)},
                  [&](Variant& variant) {
                    const size_t first = before - context_->steps.data();
                    Step& early = variant.c.steps[first] = Step(step);
                    Step& late = variant.c.steps[step_] = Step(*before);
                    std::swap(early.results, late.results);
                    std::get<Ref>(early.arguments[argument_].value) = source;
                    ForEachRead(late, [&](Ref& ref) {
                      if (ref == source) ref = early.results[0];
                    });
                    if (std::ranges::count(variant.steps, first) == 0)
                      variant.steps.insert(std::ranges::lower_bound(variant.steps, first), first);
                  });
  }

  void GuessMissingTerms() const {
    const Example& example = checker_->example();
    const std::string& op = context_->steps[step_].op;
    const bool is_blank =
        std::ranges::all_of(example.wrong, [&](int64_t i) { return example.observed.At(i) == 0; });
    const bool reduces = HasTrait(op, reference::Trait::kReduction);
    if ((!reduces && !HasTrait(op, reference::Trait::kProduct)) || x_.size() < 2 || argument_ > 1 ||
        (is_blank && example.wrong.size() > 1))
      return;
    Without("the last element", [&](int64_t i) { return i + 1 == x_.size(); });
    Without("the first element", [&](int64_t i) { return i == 0; });
    int64_t stride = x_.size();
    for (size_t axis = 0; const int64_t size : x_.shape()) {
      stride /= size;
      const auto from = [&](int64_t kept) {
        return [=](int64_t i) { return i / stride % size >= kept; };
      };
      if (size > 1) Without(Format("the last index along axis {}", axis), from(size - 1));
      for (const int64_t lanes : {4, 8, 16}) {
        if (size > lanes && size % lanes != 0)
          Without(Format("what follows the whole vectors of {} along axis {}", lanes, axis),
                  from(size / lanes * lanes));
      }
      ++axis;
    }
    // One thread's share.
    for (int64_t parts = 2; parts <= 8 && reduces && x_.size() >= 16 * parts; ++parts) {
      Without(Format("the first 1/{}", parts), [&](int64_t i) { return i < x_.size() / parts; });
      Without(Format("the last 1/{}", parts),
              [&](int64_t i) { return i >= x_.size() - x_.size() / parts; });
    }
    if (example.observed.size() != 1 || example.wrong.empty() || !reduces) return;
    // A term at the edge of a block.
    const double error = example.oracle.At(0) - example.observed.At(0);
    for (int64_t block = 64; block <= x_.size(); block *= 2) {
      for (const int64_t place : {block - 1, block}) {
        if (place < x_.size() && std::abs(x_.At(place) - error) < std::abs(error) / 2)
          Without(Format("element {}", place), [&](int64_t i) { return i == place; });
      }
    }
  }

 private:
  // Null unless an op of the context made the operand from another tensor.
  const Step* Producer() const {
    const Step* step =
        context_->Producer(std::get<Ref>(context_->steps[step_].arguments[argument_].value));
    return step != nullptr && !step->Reads().empty() ? step : nullptr;
  }

  // A cast may give its operand back, but not when it changes the dtype.
  bool IsView(const Step& step) const {
    return HasTrait(step.op, reference::Trait::kView) && context_->DTypeOf(step) == x_.dtype();
  }

  // One number for each channel, which a kernel might take for one in all.
  bool IsParameter() const {
    const std::string& name = context_->steps[step_].arguments[argument_].name;
    return name != "src" && name != "indices";
  }

  void AsIf(const Guess& guess, const std::function<Tensor()>& make) const {
    checker_->Run(guess, [&](Variant& variant) { variant.Set(step_, argument_, make()); });
  }

  void Moved(const char* kind, std::string_view how,
             const std::function<int64_t(int64_t)>& source) const {
    AsIf({kind, Format("{} {}", name_, how)}, [&] {
      return Changed(x_, x_.dtype(), [&](int64_t i, double) { return x_.At(source(i)); });
    });
  }

  void Without(const std::string& part, const std::function<bool(int64_t)>& is_missing) const {
    AsIf({"missing-terms", Format("it leaves out {} of {}", part, name_)}, [&] {
      return Changed(x_, x_.dtype(), [&](int64_t i, double x) { return is_missing(i) ? 0 : x; });
    });
  }

  GuessChecker* checker_;
  const Case* context_;
  size_t step_;
  size_t argument_;
  std::string name_;
  Tensor x_;
};

}  // namespace

void GuessOperands(GuessChecker& checker) {
  for (const auto guess :
       {&OperandGuesser::GuessStrides, &OperandGuesser::GuessRewrites, &OperandGuesser::GuessOrder,
        &OperandGuesser::GuessOthers, &OperandGuesser::GuessMissingTerms}) {
    for (const SuspectOperand& operand : checker.Operands())
      (OperandGuesser(checker, operand).*guess)();
  }
}

}  // namespace difftest::harness
