#include "reference/trace.h"

#include <algorithm>

#include "reference/interpreter/interpreter.h"
#include "reference/interpreter/tensors.h"
#include "reference/interpreter/weak_map.h"

namespace difftest::reference {
namespace {

// Enough for statistics, scales and indices, whose values an op's validity may depend on.
constexpr int64_t kMostKeptElements = 4096;

class Tracer : public Interpreter {
 public:
  using Interpreter::Interpreter;

  std::vector<TracedOp> Take() { return std::move(ops_); }

 protected:
  void BeforeRun(const Stack& arguments) override {
    for (const c10::IValue& argument : arguments)
      ForEachTensor(argument, [&](const at::Tensor& x) { Describe(x); });
    arguments_ = next_id_;
  }

  void CallOperator(const Function& /*function*/, const Op& op, const Operator* /*callee*/,
                    Stack& stack, const Step& run) override {
    TracedOp traced = {&op, {}, {}};
    for (const c10::IValue& operand : stack) traced.operands.push_back(Convert(operand));
    run(stack);
    for (const c10::IValue& result : stack) {
      ForEachTensor(result, [&](const at::Tensor& y) {
        ids_.Erase(y.unsafeGetTensorImpl());
        traced.results.push_back(Describe(y));
      });
    }
    if (!traced.results.empty()) ops_.push_back(std::move(traced));
  }

  void AfterMove(const Function& /*function*/, const Op& /*op*/, const at::Tensor& from,
                 const at::Tensor& to) override {
    ids_.Set(WeakKey(to), Describe(from).id);
  }

 private:
  TracedTensor Describe(const at::Tensor& x) {
    if (ids_.Find(x.unsafeGetTensorImpl()) == nullptr) ids_.Set(WeakKey(x), next_id_++);
    const size_t id = *ids_.Find(x.unsafeGetTensorImpl());
    const std::optional<DType> dtype = DTypeOf(x);
    return {id, dtype.value_or(DType::kF32), x.sizes().vec(),
            dtype && x.numel() <= kMostKeptElements ? Export(x) : Tensor(), id < arguments_};
  }

  TracedOperand Convert(const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
      const at::Tensor& x = value.toTensor();
      return x.unsafeGetTensorImpl()->is_wrapped_number() ? Convert(x.item()) : Describe(x);
    }
    if (value.isBool()) return value.toBool();
    if (value.isInt()) return value.toInt();
    if (value.isDouble()) return value.toDouble();
    if (value.isString()) return value.toStringRef();
    if (!value.isList()) return Constant();
    std::vector<int64_t> ints;
    std::vector<TracedTensor> tensors;
    for (const c10::IValue& item : value.toListRef()) {
      if (item.isInt()) ints.push_back(item.toInt());
      if (item.isTensor()) tensors.push_back(Describe(item.toTensor()));
    }
    return tensors.empty() ? TracedOperand(ints) : tensors;
  }

  std::vector<TracedOp> ops_;
  WeakMap<c10::TensorImpl, size_t> ids_;
  size_t next_id_ = 0;
  size_t arguments_ = 0;
};

}  // namespace

std::vector<TracedOp> Trace(const Job& job) {
  Tracer tracer(job);
  tracer.Run();
  return tracer.Take();
}

}  // namespace difftest::reference
