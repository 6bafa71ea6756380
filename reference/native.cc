#include <ATen/Parallel.h>
#include <torch/headeronly/version.h>

#include <utility>

#include "reference/interpreter/interpreter.h"
#include "reference/interpreter/tensors.h"
#include "reference/reference.h"

namespace difftest::reference {

class Native::Runner : public Interpreter {
 public:
  Runner(Job job, Probe probe) : Interpreter(std::move(job)), probe_(std::move(probe)) {}

 private:
  void CallOperator(const Function& /*function*/, const Op& op, const Operator& callee,
                    Stack& stack) override {
    if (!probe_ || !callee.written().empty()) return callee.Call(stack);
    const Stack arguments = stack;
    const auto gives_floats = [&] {
      return !stack.empty() && stack[0].isTensor() && stack[0].toTensor().is_floating_point() &&
             !callee.schema().returns()[0].alias_info();
    };
    for (callee.Call(stack); gives_floats() && probe_(op, Export(stack[0].toTensor()));
         callee.Call(stack)) {
      stack = arguments;
    }
  }

  Probe probe_;
};

Native::Native(Job job, Probe probe)
    : runner_(std::make_unique<Runner>(std::move(job), std::move(probe))) {}

Native::~Native() = default;

Outputs Native::Run() { return runner_->Run(); }

std::string LibTorchVersion() { return TORCH_VERSION; }

void SetThreads(int threads) { at::set_num_threads(threads); }

bool Supports(std::string_view op_name) {
  return op_name == "prim.RaiseException" || op_name == "runtime.assert" ||
         Operator::Find(op_name) != nullptr;
}

}  // namespace difftest::reference
