#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "reference/interpreter/operator.h"
#include "reference/profile.h"
#include "reference/shadow/estimate.h"
#include "reference/traits.h"

namespace difftest::reference {

// One run of an operator, as the rule for its bound sees it. Arguments go by their name in the
// schema, or by their place where the ops of one rule name them differently. Defaults are included.
class Call {
 public:
  using Reader = std::function<Operand(const at::Tensor&)>;
  using Replacements = std::map<size_t, c10::IValue>;

  Call(const Operator& callee, Stack arguments, const Reader& read, const Profile& profile);

  // Says which result is meant: element `element` of result `index`, which natively is `result`.
  void SetResult(const at::Tensor& result, size_t index, size_t element);

  const std::string& name() const { return callee_->plain_name(); }
  const Stack& arguments() const { return arguments_; }
  size_t size() const { return arguments_.size(); }
  const c10::IValue& operator[](size_t i) const { return arguments_.at(i); }
  bool Has(size_t i) const { return i < size() && !arguments_[i].isNone(); }
  // Throws std::out_of_range if the schema has no such argument.
  size_t PlaceOf(std::string_view argument) const;
  const c10::IValue& operator[](std::string_view argument) const {
    return (*this)[PlaceOf(argument)];
  }
  // False too if the overload has no such argument.
  bool Has(std::string_view argument) const;
  double Number(std::string_view argument) const { return (*this)[argument].toScalar().toDouble(); }
  bool Is(Trait trait) const { return HasTrait(name(), trait); }
  const at::Tensor& result() const { return result_; }
  const Profile& profile() const { return *profile_; }
  size_t result_index() const { return result_index_; }
  // Whether an operand is complex, though At() gives it as pairs.
  bool has_complex() const;

  // The same call, with `map` applied to each tensor.
  Call WithOperands(const std::function<Operand(const Operand&)>& map) const;

  // The same again, holding no tensor but those that `map` gives.
  Call Detached(const std::function<Operand(const Operand&)>& map) const;
  // `profile` has to outlive it.
  Call WithProfile(const Profile& profile) const;

  // A tensor, or a number as a tensor.
  Operand At(size_t i) const;
  Operand At(std::string_view argument) const { return At(PlaceOf(argument)); }
  // The same with the error of narrowing it to `dtype` first, as type promotion does.
  Operand Promoted(size_t i, at::ScalarType dtype) const;
  Operand Promoted(size_t i) const { return Promoted(i, result_.scalar_type()); }
  // The tensors of an argument, which may be a list.
  const std::vector<Operand>& All(size_t i) const { return operands_.at(i); }
  // Whether any tensor argument is like that.
  bool Any(const std::function<bool(const Operand&)>& predicate) const;
  bool is_exact() const {
    return !Any([](const Operand& x) { return !x.estimate.is_exact(); });
  }

  // f32 for f16 and bf16, and f64 for f64, unless the profile says otherwise.
  DType working_type() const;
  // Of the type that it is computed in: the unit roundoff, what one rounding can lose by underflow,
  // and the largest finite value. The first two are 0 for integers.
  double unit() const;
  double tiny() const;
  double largest() const;

  // The op on the operands' true values in fp64, row-major. An in-place op writes nothing.
  at::Tensor Oracle(const Replacements& replacements = {}) const;
  // The op on other operands. Those that are not replaced are as in Oracle().
  at::Tensor Run(const Replacements& replacements) const;
  // Argument `i` with `map` applied to each of its tensors.
  c10::IValue Mapped(size_t i, const std::function<at::Tensor(const Operand&)>& map) const;

 private:
  const Operator* callee_;
  const Profile* profile_;
  Stack arguments_;
  std::vector<std::vector<Operand>> operands_;
  at::Tensor result_;
  size_t result_index_ = 0;
  size_t result_element_ = 0;
};

}  // namespace difftest::reference
