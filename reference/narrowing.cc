#include "reference/narrowing.h"

#include <unordered_map>

#include "reference/interpreter/interpreter.h"
#include "reference/interpreter/results.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

// The largest float stands for an infinity in masks, and stays the largest.
at::Tensor Rounded(const at::Tensor& x, DType half) {
  const double largest = RangeOf(half).highest;
  return x.to(ScalarTypeOf(half))
      .to(at::kFloat)
      .where(x.abs().ne(RangeOf(DType::kF32).highest), x.clamp(-largest, largest));
}

bool IsF32(const c10::IValue& x) {
  return x.isTensor() && x.toTensor().defined() && x.toTensor().scalar_type() == at::kFloat &&
         !x.toTensor().unsafeGetTensorImpl()->is_wrapped_number();
}

class NarrowedRun : public Interpreter {
 public:
  NarrowedRun(const Job& job, const std::function<Narrowing(size_t)>& narrowing_of,
              const std::function<void(const ComputedTensor&)>& see)
      : Interpreter(job), narrowing_of_(narrowing_of), see_(see) {
    IgnoreDeclaredTypes();
    for (const Function& function : job.program->functions) {
      ForEachOp(function, [&](const Function&, const Op& op) {
        if (op.kind == OpKind::kOperator) numbers_.emplace(&op, numbers_.size());
      });
    }
  }

 protected:
  Composer::Context ContextFor(const Op* op) override {
    Composer::Context context = Interpreter::ContextFor(op);
    context.spares_codes = narrowing_of_(numbers_.at(op)).spares_codes;
    if (!see_) return context;
    context.watch = [this](const at::Tensor& codes, const at::Tensor& zero_point, Range range) {
      if (clipped_ || codes.numel() == 0) return;
      const at::Tensor whole = codes.round();
      clipped_ =
          whole.ne(whole.clamp(range.lowest, range.highest)).to(at::kDouble).mean().item<double>();
      zero_point_ = zero_point.defined() ? zero_point.to(at::kDouble).mean().item<double>() : 0;
    };
    return context;
  }

  void CallOperator(const Function& function, const Op& op, const Operator* callee, Stack& stack,
                    const Body& run) override {
    const size_t number = numbers_.at(&op);
    const std::optional<DType> half = narrowing_of_(number).half;
    // Sizes come from scales, and an operand that is written to has to stay the same tensor.
    for (size_t i = Writes(callee, stack) ? 1 : 0; half && i < stack.size(); ++i) {
      const bool is_size = i < op.operand_names.size() && GivesSizes(op, i);
      if (IsF32(stack[i]) && !is_size) stack[i] = Rounded(stack[i].toTensor(), *half);
    }
    const Stack operands = stack;
    clipped_ = std::nullopt;
    run(stack);
    ForEachResult(callee, operands, stack, [&](const Result& result) {
      const std::string key = KeyOf(keys_, function, op, stack, result);
      if (result.is_view) return;
      if (half && IsF32(result.tensor) && !RepeatsElements(result.tensor))
        Overwrite(result.tensor, Rounded(result.tensor, *half));
      if (!see_ || !DTypeOf(result.tensor)) return;
      see_({&op, number, key, Export(result.tensor), result.index == 0 ? clipped_ : std::nullopt,
            zero_point_});
    });
  }

  void AfterMove(const Function& function, const Op& op, const at::Tensor& /*from*/,
                 const at::Tensor& /*to*/) override {
    if (!op.results.empty()) keys_.Next(function.values[op.results[0]]);
  }

 private:
  const std::function<Narrowing(size_t)>& narrowing_of_;
  const std::function<void(const ComputedTensor&)>& see_;
  std::unordered_map<const Op*, size_t> numbers_;
  KeyCounter keys_;
  std::optional<double> clipped_;  // By the op that is running.
  double zero_point_ = 0;
};

}  // namespace

bool GivesSizes(const Op& op, size_t operand) {
  const std::string& name = op.operand_names.at(operand);
  return op.name == "mil.range_1d" || name.starts_with("scale_factor") || name == "scales" ||
         name == "roi";
}

Outputs RunNarrowed(const Job& job, const std::function<Narrowing(size_t)>& narrowing_of,
                    const std::function<void(const ComputedTensor&)>& see) {
  return NarrowedRun(job, narrowing_of, see).Run();
}

}  // namespace difftest::reference
