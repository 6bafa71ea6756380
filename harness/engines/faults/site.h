#pragma once

#include <functional>
#include <map>
#include <optional>
#include <variant>

#include "ir/case/case.h"
#include "reference/reference.h"
#include "subject/engine.h"

namespace difftest::harness::faults {

using ElementChange = std::function<double(int64_t, double)>;

// `x` with element i replaced by `change(i, x[i])`.
Tensor Mapped(const Tensor& x, const ElementChange& change);

// What is known of a run so far.
class RunSoFar {
 public:
  // A value, by the function that it is in.
  using Place = std::pair<const Function*, ValueId>;

  RunSoFar(const reference::Job& job, const NamedTensors& observed, subject::Options options);

  // Back through casts, copies and calls to where the value was made.
  Place Origin(Place place) const;
  // Null for an argument.
  const Op* Definition(Place place) const;
  // Undefined unless it is an input or a weight, or has been observed.
  Tensor Contents(Place place) const;

  const subject::Options& options() const { return options_; }

 private:
  const reference::Job* job_;
  const NamedTensors* observed_;
  subject::Options options_;
  std::map<Place, const Op*> definitions_;
  std::map<Place, Place> passed_;  // From a function's arguments to its caller's operands.
};

// An op that has just run, as a fault sees it. Arguments have the names of the op's generator.
// What cannot be known, such as a size that the program computes, throws UnsupportedError.
class Site {
 public:
  using Change = std::pair<std::string, std::variant<Operand, Tensor>>;

  Site(const RunSoFar& run, const Function& function, const Op& op)
      : run_(&run), function_(&function), op_(&op) {}

  const std::string& op() const { return op_->name; }
  int threads() const { return run_->options().threads; }

  Tensor y() const;                                  // Its right result.
  Tensor x() const { return (*this)[FirstName()]; }  // Its first argument.
  Tensor operator[](std::string_view name) const;

  bool Has(std::string_view name) const;
  // A number, or the first element of a tensor.
  double Number(std::string_view name, double fallback = 0) const;
  bool Flag(std::string_view name) const { return Number(name) != 0; }
  Ints List(std::string_view name) const { return Get<Ints>(name); }
  // Two ints, or one for both.
  std::array<int64_t, 2> Pair(std::string_view name) const;
  std::string Text(std::string_view name) const { return Get<std::string>(name); }

  // The op that made an argument, if its name starts with one of these.
  std::optional<Site> Source(std::string_view name,
                             std::initializer_list<std::string_view> ops) const;
  // Whether an argument is the very value that is `other`'s.
  bool Shares(std::string_view name, const Site& other, std::string_view other_name) const;
  // An earlier op of the same name on the same first argument.
  std::optional<Site> Twin() const;

  // False if an operand has been written to since it was observed. A fault that struck there would
  // be wider than it says it is, and so easier to catch.
  bool IsReproducible() const;

  // The engine's result for the same op with some arguments changed.
  Tensor With(const std::vector<Change>& changes) const;
  Tensor WithMapped(const std::string& name, const ElementChange& change) const {
    return With({{name, Mapped((*this)[name], change)}});
  }

 private:
  std::string FirstName() const;
  std::optional<RunSoFar::Place> Find(std::string_view name) const;
  Tensor ContentsOf(RunSoFar::Place place) const;
  Operand Resolve(std::string_view name, Case& c) const;

  // Empty if the argument is of another type.
  template <typename T>
  T Get(std::string_view name) const {
    Case c;
    const Operand value = Resolve(name, c);
    return std::holds_alternative<T>(value) ? std::get<T>(value) : T();
  }

  const RunSoFar* run_;
  const Function* function_;
  const Op* op_;
};

}  // namespace difftest::harness::faults
