#include "harness/inputs/with_writes.h"

#include <map>
#include <ranges>

#include "harness/base/supervisor.h"
#include "harness/inputs/traced_case.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

class WriteKeeper {
 public:
  WriteKeeper(TracedCase traced, const FlatProgram& flat, const Refs& results)
      : traced_(std::move(traced)), flat_(&flat) {
    program_.c.variables = traced_.whole.variables;
    for (Variable& x : program_.c.variables) x.has_type = true;
    for (const Ref ref : results | std::views::drop(OutputsOf(flat).size()))
      exposed_[flat.keys[ref.index]] = ref;
  }

  WritingProgram Run() {
    for (size_t i = 0; i < traced_.whole.steps.size(); ++i)
      Follow(traced_.whole.steps[i], traced_.effects[i]);
    return std::move(program_);
  }

 private:
  void Follow(Step step, reference::Effect effect) {
    using enum reference::Effect;
    const Refs reads = step.Reads();
    if (effect == kReturns) {
      const bool is_result = step.arguments.size() == 1;
      return Output(reads[0], is_result ? flat_->results.at(returned_++)
                                        : flat_->mutated_inputs.at(
                                              std::get<int64_t>(step.arguments[1].value)));
    }
    std::erase_if(step.arguments, [](const Argument& x) { return x.name.empty(); });
    if (effect == kWrites) step.op.insert(WithoutOverload(step.op).size(), "_");
    if (effect == kCopies) step = {"aten.clone", {{"self", reads[0]}}, step.results};
    if (effect == kOverwrites)
      step = {"aten.copy_", {{"self", reads[0]}, {"src", reads[1]}}, {ResultLike(reads[0])}};
    program_.c.steps.push_back(step);
    if (effect == kOverwrites) return;
    for (const Ref ref : step.results) {
      const auto wanted = exposed_.find(traced_.keys[ref.index]);
      if (wanted == exposed_.end()) continue;
      // A later write must not change what is shown.
      const Ref copy = ResultLike(ref);
      program_.c.steps.push_back({"aten.clone", {{"self", ref}}, {copy}});
      Output(copy, wanted->second);
    }
  }

  Ref ResultLike(Ref x) {
    return program_.c.Add(
        {.dtype = program_.c[x].dtype, .shape = program_.c[x].shape, .has_type = true});
  }

  void Output(Ref own, Ref in_flat) {
    if (flat_->c[in_flat].is_leaf()) return;
    program_.outputs.push_back(own);
    program_.flat_variables.push_back(in_flat.index);
  }

  TracedCase traced_;
  const FlatProgram* flat_;
  std::map<std::string, Ref> exposed_;
  WritingProgram program_;
  size_t returned_ = 0;
};

}  // namespace

WritingProgram WithWrites(const reference::Job& job, const FlatProgram& flat, const Refs& results) {
  const Running running(Side::kReference);
  return WriteKeeper(TraceCase(job, {.keeps_effects = true}), flat, results).Run();
}

}  // namespace difftest::harness
