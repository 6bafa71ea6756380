#include <ATen/Parallel.h>
#include <omp.h>
#include <torch/headeronly/version.h>

#include <algorithm>
#include <utility>

#include <ATen/Context.h>
#include "reference/bounds/rules.h"
#include "reference/definitions/definitions.h"
#include "reference/interpreter/interpreter.h"
#include "reference/interpreter/tensors.h"
#include "reference/parallel.h"
#include "reference/reference.h"

namespace difftest::reference {

class Native::Runner : public Interpreter {
 public:
  Runner(Job job, Probe probe) : Interpreter(std::move(job)), probe_(std::move(probe)) {}

 protected:
  void CallOperator(const Function& /*function*/, const Op& op, const Operator* callee,
                    Stack& stack, const Body& run) override {
    if (!probe_ || (callee != nullptr && !callee->written().empty())) return run(stack);
    const Stack operands = stack;
    const auto gives_new_floats = [&] {
      if (stack.empty() || !stack[0].isTensor() || !stack[0].toTensor().is_floating_point())
        return false;
      return std::ranges::none_of(operands, [&](const c10::IValue& x) {
        return x.isTensor() && x.toTensor().defined() &&
               x.toTensor().is_alias_of(stack[0].toTensor());
      });
    };
    for (run(stack); gives_new_floats(); run(stack)) {
      const std::optional<Rescaling> rescaling = probe_(op, Export(stack[0].toTensor()));
      if (!rescaling) return;
      stack = operands;
      // The operand may be a cast or a dequantized copy of the weight.
      ScaleUnlessBorrowed(stack.at(rescaling->operand).toTensor(), rescaling->gain);
    }
  }

 private:
  Probe probe_;
};

Native::Native(Job job, Probe probe)
    : runner_(std::make_unique<Runner>(std::move(job), std::move(probe))) {}

Native::~Native() = default;

Outputs Native::Run() { return runner_->Run(); }

std::string LibTorchVersion() { return TORCH_VERSION; }

void SetThreads(int threads) { at::set_num_threads(threads); }

void ReleaseThreads() { omp_pause_resource_all(omp_pause_hard); }

void ForEachInParallel(int64_t count, const std::function<void(int64_t)>& work) {
  at::parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) work(i);
  });
}

void ExpectSmallCases() {
  struct Warnings : c10::WarningHandler {
    void process(const c10::Warning& warning) override {
      // An in-place op whose result does not fit its operand is only deprecated so far.
      if (warning.msg().find("was resized") != std::string::npos) throw InputError(warning.msg());
    }
  };
  static Warnings warnings;
  c10::WarningUtils::set_warning_handler(&warnings);
  at::globalContext().setUserEnabledMkldnn(false);
  at::globalContext().setUserEnabledNNPACK(false);  // It would stand in, with Winograd.
}

bool Supports(std::string_view op_name) {
  return op_name == "prim.RaiseException" || op_name == "runtime.assert" ||
         FindComposite(op_name) != nullptr || Operator::Find(op_name) != nullptr;
}

bool HasBound(std::string_view op_name) {
  const Operator* callee = Operator::Find(op_name);
  if (callee == nullptr || FindComposite(op_name) != nullptr) return Supports(op_name);
  // A number, a list of them and a view are exact.
  const auto is_computed = [](const c10::Argument& result) {
    const c10::AliasInfo* alias = result.alias_info();
    return result.type()->str().find("Tensor") != std::string::npos &&
           (alias == nullptr || alias->isWrite());
  };
  return std::ranges::none_of(callee->schema().returns(), is_computed) || HasRule(*callee) ||
         FindDefinition(callee->plain_name()) != nullptr || FindQuantizedForm(op_name) != nullptr;
}

bool MayAlias(std::string_view op_name) {
  const Operator* callee = Operator::Find(op_name);
  return callee != nullptr &&
         std::ranges::any_of(callee->schema().returns(), [](const c10::Argument& result) {
           return result.alias_info() != nullptr;
         });
}

std::vector<size_t> DTypeOperands(std::string_view op_name) {
  if (op_name.starts_with("quantized_decomposed.dequantize"))
    return {op_name.find("per_tensor") != std::string_view::npos ? 6U : 7U};
  std::vector<size_t> places;
  const Operator* callee = Operator::Find(op_name);
  for (size_t i = 0; callee != nullptr && i < callee->schema().arguments().size(); ++i) {
    if (callee->schema().arguments()[i].name().ends_with("dtype")) places.push_back(i);
  }
  return places;
}

}  // namespace difftest::reference
