// The interpreter as the driver of a LockStep.

#include <algorithm>

#include "reference/interpreter/interpreter.h"
#include "reference/interpreter/tensors.h"
#include "reference/shadow/shadowing.h"

namespace difftest::reference {
namespace {

class ProgramDriver : public Interpreter {
 public:
  ProgramDriver(const Job& job, Shadowing& shadowing, std::function<void(const Site&)> visit)
      : Interpreter(job),
        shadowing_(&shadowing),
        visit_(std::move(visit)),
        before_(shadowing.native()) {
    Composer::Context native = Interpreter::ContextFor(nullptr);
    native.apply = [this](const Operator& callee, Stack& stack) {
      Interpreter::Apply(callee, stack);
    };
    shadowing.RunOn(native);
  }
  ProgramDriver(const ProgramDriver&) = delete;
  ProgramDriver& operator=(const ProgramDriver&) = delete;
  ~ProgramDriver() override { shadowing_->RunOn(std::move(before_)); }

 protected:
  void BeforeRun(const Stack& arguments) override {
    for (const auto& [index, truth] : job().true_inputs) {
      if (arguments.at(index).isTensor())
        shadowing_->AssumeHidden(arguments[index].toTensor(), Borrow(truth));
    }
  }

  Composer::Context ContextFor(const Op* op) override { return shadowing_->ContextFor(op); }

  void Apply(const Operator& callee, Stack& stack) override { shadowing_->Apply(callee, stack); }

  void CallOperator(const Function& function, const Op& op, const Operator* callee, Stack& stack,
                    const Body& run) override {
    const auto key_of = [&](const Result& result) {
      return KeyOf(keys_, function, op, stack, result);
    };
    for (Site& site : shadowing_->Run(op, callee, stack, run, key_of)) {
      site.is_returned = IsReturned(function, op);
      site.stand_in = why_stood_in();
      visit_(site);
    }
  }

  void AfterDequantizing(const at::Tensor& weight) override {
    shadowing_->AssumeRoundedOnce(weight);
  }

  void AfterMove(const Function& function, const Op& op, const at::Tensor& from,
                 const at::Tensor& to) override {
    Site site = shadowing_->Move(op, from, to);
    if (!op.results.empty()) site.key = keys_.Next(function.values[op.results[0]]);
    site.is_returned = IsReturned(function, op);
    visit_(site);
  }

  void AfterRun(Site::Kind kind, size_t index, const Value& value,
                const at::Tensor& contents) override {
    Site site = shadowing_->Output(kind, index, contents);
    site.key = value.key;
    visit_(site);
  }

 private:
  bool IsReturned(const Function& function, const Op& op) const {
    return &function == job().function &&
           std::ranges::find_first_of(op.results, function.body.results) != op.results.end();
  }

  Shadowing* shadowing_;
  std::function<void(const Site&)> visit_;
  Composer::Context before_;
  KeyCounter keys_;
};

}  // namespace

Outputs LockStep::Run(const Job& job, const std::function<void(const Site&)>& visit) {
  return ProgramDriver(job, *shadowing_, visit).Run();
}

}  // namespace difftest::reference
