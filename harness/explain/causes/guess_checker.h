#pragma once

#include <functional>
#include <map>
#include <set>

#include "harness/explain/causes/example.h"

namespace difftest::harness {

// What a guess says that an element is. An infinite bound means that it does not say.
struct Prediction {
  double value;
  double bound = 0;
};

struct Guess {
  std::string kind;
  std::string text;    // It is the guess's identity, from one example to the next.
  int64_t fitted = 0;  // The numbers in it that were read off the example, and so prove nothing.
  bool must_be_whole = false;
  // For one with fitted numbers: whether it would leave a right value as it is.
  std::function<bool(double)> spares = {};
  std::optional<DType> stored_as =
      {};  // If the result passes through a narrower dtype than its own.
};

// A guess that gives every wrong element of an example. Its bits say how unlikely that is by
// chance.
struct Support {
  Guess guess;
  std::map<double, double> value_bits = {};  // By each value that it gets right: from its digits.
  double plain_bits = 0;            // From zeros, NaN and repeated values, which many guesses give.
  double place_bits = 0;            // From telling which elements are wrong.
  int64_t wrong = 0;                // The elements that it explains.
  std::optional<size_t> step = {};  // The first that it changes, if it is one about the ops.
  int64_t contradictions = 0;  // Right elements that it gets wrong. If there are none, it is whole.
};

// From an element's flat index and its value to its new value.
using ElementChange = std::function<double(int64_t, double)>;

// The example's context, as a guess changes it.
struct Variant {
  Case c;
  std::vector<size_t> steps;

  void Set(size_t step, size_t argument, const Tensor& x);
  // Gives the step a changed copy of that tensor.
  void Change(size_t step, size_t argument, const ElementChange& change);
};

// A tensor that a suspect reads.
struct SuspectOperand {
  size_t step;
  size_t argument;
  std::string name;
  Tensor x;
};

// Tests guesses against one example.
class GuessChecker {
 public:
  // If `only` is not empty, it tests just the guesses with those texts.
  GuessChecker(const Example& example, std::set<std::string> only);

  const Example& example() const { return *example_; }
  bool Wants(const Guess& guess) const { return only_.empty() || only_.contains(guess.text); }

  // Those of the example's steps whose variants can be tried: the last few that are no views.
  const std::vector<size_t>& suspects() const { return suspects_; }
  std::vector<SuspectOperand> Operands() const;
  // "bias", or "the bias of aten.conv2d" where that is not plain.
  std::string NameOf(size_t step, const std::string& argument) const;

  // A guess about the values themselves, by flat index.
  void Predict(const Guess& guess, const std::function<Prediction(int64_t)>& predict);
  // A guess that the subject computes a variant of the ops, and does so correctly.
  void Run(const Guess& guess, const std::function<void(Variant&)>& edit);
  // What the judge would expect of the ops under another profile; nothing if they cannot run.
  std::optional<reference::Expectation> Expect(const reference::Profile& profile) const;
  // For a guess that has its own test.
  void Accept(const Support& support);

  const std::vector<Support>& supported() const { return supported_; }

 private:
  bool IsCloser(const Tensor& y) const;

  const Example* example_;
  std::set<std::string> only_;
  std::vector<size_t> suspects_;
  std::vector<Support> supported_;
};

// The guesses, a family to a file. Where two fit alike, the one that is tried first wins.
void GuessAttributes(GuessChecker& checker);
void GuessFloat8(GuessChecker& checker);
void GuessQuantization(GuessChecker& checker);
void GuessPrecision(GuessChecker& checker);
void GuessOtherValues(GuessChecker& checker);
void GuessOperands(GuessChecker& checker);
void GuessEarlierAttributes(GuessChecker& checker);
void GuessResults(GuessChecker& checker);

// A step that is taken to have another value for one argument.
struct OtherArgument {
  Guess guess;
  size_t place;
  Operand value;
};
// Its defaults, the opposite flags, the other axes and modes. `name_of` words an argument's name.
std::vector<OtherArgument> OtherArguments(
    const Case& c, size_t step, const std::function<std::string(const std::string&)>& name_of);

// What the judge expects of one of a case's results. Nothing if it cannot run.
std::optional<reference::Expectation> ExpectationOf(const Case& c, size_t position,
                                                    const reference::Profile& profile);

// `x` with each element changed, in that dtype.
Tensor Changed(const Tensor& x, DType dtype, const ElementChange& change);

}  // namespace difftest::harness
