// A LockStep, with the driver for calls that are handed over one by one.

#include <c10/core/InferenceMode.h>

#include "reference/interpreter/interpreter.h"
#include "reference/interpreter/tensors.h"
#include "reference/lock_step.h"
#include "reference/shadow/shadowing.h"

namespace difftest::reference {
namespace {

c10::IValue Boxed(const CallArgument& argument) {
  if (const auto* constant = std::get_if<Constant>(&argument)) return ToIValue(*constant);
  if (const auto* ints = std::get_if<std::vector<int64_t>>(&argument)) return *ints;
  if (const auto* reals = std::get_if<std::vector<double>>(&argument)) return *reals;
  if (const auto* tensor = std::get_if<Handle>(&argument)) return **tensor;
  const c10::impl::GenericList list(c10::AnyType::get());
  for (const Handle& x : std::get<std::vector<Handle>>(argument))
    list.push_back(x ? *x : c10::IValue());
  return list;
}

}  // namespace

LockStep::LockStep(Profile profile, Bounds bounds)
    : shadowing_(std::make_unique<Shadowing>(std::move(profile), bounds == Bounds::kKept)) {}

LockStep::~LockStep() = default;

const Profile& LockStep::profile() const { return shadowing_->profile(); }

Handle LockStep::Input(const Tensor& x) {
  const c10::InferenceMode no_autograd;
  return std::make_shared<at::Tensor>(Borrow(x));
}

std::vector<Site> LockStep::Apply(const std::string& op,
                                  const std::vector<CallArgument>& arguments) {
  const c10::InferenceMode no_autograd;
  const Op call = {.kind = OpKind::kOperator, .name = op, .location = {}};
  const Composite* composite = FindComposite(op);
  const Operator* callee = composite == nullptr ? Operator::Find(op) : nullptr;
  if (composite == nullptr && callee == nullptr) throw UnsupportedError("LibTorch lacks " + op);
  const auto run = [&](Stack& stack) {
    if (callee != nullptr) return shadowing_->Apply(*callee, stack);
    stack = (*composite)(Composer(shadowing_->ContextFor(&call), stack));
  };
  Stack stack;
  for (const CallArgument& argument : arguments) stack.push_back(Boxed(argument));
  try {
    if (callee != nullptr) callee->Box(stack);
    return shadowing_->Run(call, callee, stack, run, [](const Result&) { return ""; });
  } catch (const c10::NotImplementedError& error) {
    throw UnsupportedError("LibTorch: " + FirstLine(error.what_without_backtrace()));
  } catch (const c10::Error& error) {
    throw InputError(op + ": " + FirstLine(error.what_without_backtrace()));
  }
}

Site LockStep::Return(const Handle& value, size_t index) {
  return shadowing_->Output(Site::Kind::kResult, index, *value);
}

Expectation LockStep::Expect(const Site& site) const {
  const c10::InferenceMode no_autograd;
  return shadowing_->Expect(*site.value);
}

void LockStep::Adopt(const Site& site, const Tensor& value) {
  const c10::InferenceMode no_autograd;
  shadowing_->Adopt(site, value);
}

}  // namespace difftest::reference
