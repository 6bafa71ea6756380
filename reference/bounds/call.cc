#include "reference/bounds/call.h"

#include <ATen/ScalarOps.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "reference/bounds/depthwise.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

bool NamesFloatType(const c10::Argument& argument, const c10::IValue& value) {
  return argument.name() == "dtype" && value.isInt() && c10::isFloatingType(value.toScalarType());
}

bool IsNumber(const c10::IValue& argument) {
  return argument.isTensor() ? argument.toTensor().unsafeGetTensorImpl()->is_wrapped_number()
                             : argument.isScalar();
}

}  // namespace

Call::Call(const Operator& callee, Stack arguments, const Reader& read, const Profile& profile)
    : callee_(&callee),
      profile_(&profile),
      arguments_(std::move(arguments)),
      operands_(arguments_.size()) {
  for (size_t i = 0; i < size(); ++i) {
    ForEachTensor(arguments_[i], [&](const at::Tensor& x) { operands_[i].push_back(read(x)); });
  }
}

void Call::SetResult(const at::Tensor& result, size_t index, size_t element) {
  result_ = result;
  result_index_ = index;
  result_element_ = element;
}

Call Call::WithOperands(const std::function<Operand(const Operand&)>& map) const {
  Call call = *this;
  for (std::vector<Operand>& tensors : call.operands_) {
    for (Operand& x : tensors) {
      const Origin origin = x.origin;
      x = map(x);
      x.origin = origin;
    }
  }
  return call;
}

Call Call::Detached(const std::function<Operand(const Operand&)>& map) const {
  Call call = WithOperands(map);
  for (size_t i = 0; i < size(); ++i) {
    if (!IsNumber(arguments_[i]))
      call.arguments_[i] = call.Mapped(i, [](const Operand& x) { return x.native; });
  }
  call.result_ = Placeholder(result_);
  return call;
}

Call Call::WithProfile(const Profile& profile) const {
  Call call = *this;
  call.profile_ = &profile;
  return call;
}

size_t Call::PlaceOf(std::string_view argument) const {
  if (const std::optional<int> place = callee_->schema().argumentIndexWithName(argument))
    return *place;
  throw std::out_of_range(name() + " has no argument " + std::string(argument));
}

bool Call::Has(std::string_view argument) const {
  const std::optional<int> place = callee_->schema().argumentIndexWithName(argument);
  return place && Has(static_cast<size_t>(*place));
}

Operand Call::At(size_t i) const {
  if (arguments_.at(i).isTensor()) return operands_[i].at(0);
  return {c10::scalar_to_tensor(arguments_[i].toScalar())};
}

Operand Call::Promoted(size_t i, at::ScalarType dtype) const {
  Operand x = At(i);
  const at::ScalarType own = x.native.scalar_type();
  const bool may_be_stored = IsNumber(arguments_[i]) && profile_->storage.has_value();
  if (!c10::isFloatingType(dtype) || (CastsExactly(own, dtype) && !may_be_stored)) return x;
  const at::Tensor wide = x.Value().to(at::kDouble).contiguous();
  const auto moved_by = [&](at::ScalarType narrow) {
    return (wide.to(narrow).to(at::kDouble) - wide).abs();
  };
  at::Tensor narrowing = moved_by(dtype);
  // PyTorch keeps a number in f32 beside an f16 tensor, so one that f16 cannot hold stays finite.
  if (IsNumber(arguments_[i]) && narrowing.isinf().item<bool>()) narrowing = moved_by(at::kFloat);
  narrowing = narrowing.nan_to_num(0, HUGE_VAL);
  if (may_be_stored) {
    const at::Tensor stored = moved_by(ScalarTypeOf(profile_->storage.value_or(DType::kF64)));
    narrowing = narrowing.maximum(stored.nan_to_num(0, 0));
  }
  if (!narrowing.any().item<bool>()) return x;
  return {wide, {.value = wide, .error = Fixed(narrowing + x.Error())}};
}

bool Call::has_complex() const {
  bool found = false;
  for (const c10::IValue& argument : arguments_)
    ForEachTensor(argument, [&](const at::Tensor& x) { found |= x.is_complex(); });
  return found;
}

bool Call::Any(const std::function<bool(const Operand&)>& predicate) const {
  return std::ranges::any_of(
      operands_, [&](const auto& tensors) { return std::ranges::any_of(tensors, predicate); });
}

DType Call::working_type() const {
  const DType dtype = DTypeOf(result_).value_or(DType::kF32);
  const bool is_own =
      dtype == DType::kF64 ? !profile_->storage : IsHalf(dtype) && profile_->computes_in_half;
  return is_own ? dtype : DType::kF32;
}

double Call::unit() const {
  if (!result_.is_floating_point()) return 0;
  // An fp64 result is no better than the oracle, whose own rounding then counts as much.
  return UnitRoundoff(working_type()) * (working_type() == DType::kF64 ? 2 : 1);
}

double Call::tiny() const {
  if (!result_.is_floating_point()) return 0;
  const FloatFormat format = FormatOf(working_type());
  // The denormals of f16 are normal in f32, and so are not flushed.
  const bool flushes = profile_->flushes_denormals && working_type() != DType::kF16;
  return flushes ? format.least_normal() : format.least_positive();
}

double Call::largest() const { return RangeOf(working_type()).highest; }

c10::IValue Call::Mapped(size_t i, const std::function<at::Tensor(const Operand&)>& map) const {
  const c10::IValue& argument = arguments_[i];
  if (operands_[i].empty() || argument.isTuple()) return argument;
  if (argument.isTensor())
    return argument.toTensor().is_complex() ? AsComplex(map(operands_[i][0]))
                                            : map(operands_[i][0]);
  const c10::impl::GenericList list(argument.toList().elementType());
  size_t next = 0;
  for (const c10::IValue& item : argument.toListRef()) {
    if (!item.isTensor()) {
      list.push_back(item);
      continue;
    }
    const at::Tensor x = map(operands_[i].at(next++));
    list.push_back(item.toTensor().is_complex() ? AsComplex(x) : x);
  }
  return list;
}

at::Tensor Call::Run(const Replacements& replacements) const {
  Stack stack;
  for (size_t i = 0; i < size(); ++i) {
    if (const auto replaced = replacements.find(i); replaced != replacements.end()) {
      stack.push_back(replaced->second);
    } else if (i < callee_->schema().arguments().size() &&
               NamesFloatType(callee_->schema().arguments()[i], arguments_[i])) {
      stack.emplace_back(at::kDouble);
    } else {
      stack.push_back(Mapped(i, &Operand::Value));
    }
  }
  for (const size_t i : callee_->written()) {
    if (stack[i].isTensor()) stack[i] = CopyOf(stack[i].toTensor());
  }
  if (const at::Tensor shortcut = DepthwiseByTaps(name(), stack); shortcut.defined())
    return shortcut;
  callee_->Call(stack);

  std::vector<at::Tensor> results;
  ForEachTensor(stack.at(result_index_), [&](const at::Tensor& x) { results.push_back(x); });
  return AsReal(results.at(result_element_)).contiguous();
}

at::Tensor Call::Oracle(const Replacements& replacements) const {
  at::Tensor value = Run(replacements);
  // Where a mask is in doubt, so is the shape of what it picks.
  if (value.sizes() != result_.sizes()) value = result_.contiguous();
  // An op that passes an operand through would hand out memory that is still in use.
  return Snapshot(value.to(result_.is_floating_point() ? at::kDouble : result_.scalar_type()));
}

}  // namespace difftest::reference
