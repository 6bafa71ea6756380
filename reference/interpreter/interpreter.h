#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "reference/composites/composer.h"
#include "reference/interpreter/operator.h"
#include "reference/lock_step.h"

namespace difftest::reference {

c10::IValue ToIValue(const Constant& constant);

// Of one of LibTorch's messages, which go on with advice for Python.
std::string FirstLine(std::string_view text);

// Runs a function op by op with real views and in-place writes, checks every declared type against
// what ran, and frees each value after its last use.
class Interpreter {
 public:
  explicit Interpreter(Job job);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  virtual ~Interpreter() = default;

  Outputs Run();

 protected:
  // Replaces the operands on the stack with the results.
  void RunOperator(const Function& function, const Op& op, Stack& stack);
  // For a composition of the ATen calls that Apply() sees.
  virtual Composer::Context ContextFor(const Op* op);
  // Replaces the operands on a stack with the results.
  using Body = std::function<void(Stack&)>;

  // With the function's arguments.
  virtual void BeforeRun(const Stack& arguments);
  // For each of the program's operators, to have it `run`. `callee` is null for a composite.
  virtual void CallOperator(const Function& function, const Op& op, const Operator* callee,
                            Stack& stack, const Body& run);
  // For each call of LibTorch, those within a composite too. The arguments are boxed.
  virtual void Apply(const Operator& callee, Stack& stack);
  // The same within an op that only expands a compressed weight.
  virtual void Expand(const Operator& callee, Stack& stack) { callee.Call(stack); }
  // With a large weight that was dequantized in that way.
  virtual void AfterDequantizing(const at::Tensor& /*weight*/) {}
  // After a cast, a copy or an overwrite.
  virtual void AfterMove(const Function& function, const Op& op, const at::Tensor& from,
                         const at::Tensor& to);
  // For each result and each mutated input, at the end.
  virtual void AfterRun(Site::Kind kind, size_t index, const Value& value,
                        const at::Tensor& contents);

  const Job& job() const { return job_; }
  // Within CallOperator(): why the subject's values are taken for the op's, if they are.
  const std::string& why_stood_in() const { return why_stood_in_; }
  void IgnoreDeclaredTypes() { checks_types_ = false; }

 private:
  struct OpPlan {
    const Operator* callee = nullptr;
    const Composite* composite = nullptr;
    bool is_random = false;
    std::vector<ValueId> last_uses;
    std::optional<Stack> constants = {};  // The results of a constexpr op, from its first run.
  };

  struct Frame {
    const Function* function;
    Stack values;
  };

  void PlanBlock(const Function& function, const Block& block);
  Stack CallFunction(const Function& function, Stack arguments);
  Stack RunBlock(Frame& frame, const Block& block, Stack arguments);
  void RunOp(Frame& frame, const Op& op, Stack& stack);
  void RunOrStandIn(const Function& function, const Op& op, Stack& stack);
  std::optional<Stack> StandInsFor(const Function& function, const Op& op);
  void RunComposite(const Function& function, const Op& op, const Composite& composite,
                    Stack& stack);
  void CountTrip();
  void RunLoop(Frame& frame, const Op& op, Stack& stack);
  void RunMove(const Function& function, const Op& op, Stack& stack);
  bool IsWeight(const at::Tensor& x) const;
  void NoteWrite(const at::Tensor& target);
  void AddResult(const Value& value, const c10::IValue& result, Outputs& outputs);

  Job job_;
  bool checks_types_ = true;
  std::unordered_map<const Op*, OpPlan> plans_;
  // The state of one run.
  Stack arguments_;
  std::vector<bool> argument_was_written_;
  std::vector<at::Tensor> weights_;
  Stack slots_;
  QuantizedTensors quantized_;
  const Op* running_ = nullptr;
  int64_t trips_ = 0;
  KeyCounter stand_in_keys_;
  std::string why_stood_in_;
};

}  // namespace difftest::reference
