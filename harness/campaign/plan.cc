#include "harness/campaign/plan.h"

#include <algorithm>
#include <map>

#include "fuzz/op_table.h"
#include "fuzz/program.h"
#include "harness/files/case_folder.h"
#include "harness/subjects/live.h"
#include "ir/read.h"
#include "reference/trace.h"

namespace difftest::harness {
namespace {

using Source = fuzz::Variable::Source;

bool Selects(std::string_view wanted, std::string_view op) {
  if (wanted.starts_with("torch.")) wanted.remove_prefix(wanted.find('.') + 1);
  const auto starts = [&](std::string_view name) {
    return name.starts_with(wanted) && (name.size() == wanted.size() || name[wanted.size()] == '.');
  };
  return starts(op) || starts(op.substr(op.find('.') + 1));
}

class CaseWriter {
 public:
  fuzz::Case Write(const std::vector<reference::TracedOp>& trace) {
    for (const reference::TracedOp& traced : trace) {
      fuzz::Step step = {traced.op->name, ArgumentsOf(traced)};
      for (const reference::TracedTensor& y : traced.results)
        step.results.push_back(RefOf(y, Source::kResult));
      case_.steps.push_back(std::move(step));
    }
    return std::move(case_);
  }

 private:
  std::vector<fuzz::Argument> ArgumentsOf(const reference::TracedOp& traced) {
    const std::vector<std::string>& names = traced.op->operand_names;
    std::vector<fuzz::Argument> arguments;
    for (const fuzz::Parameter& parameter : fuzz::ParametersOf(traced.op->name))
      arguments.push_back({parameter.name, {}});
    for (size_t i = 0; i < traced.operands.size(); ++i) {
      const size_t place =
          names.empty()
              ? i
              : std::ranges::find(arguments, names[i], &fuzz::Argument::name) - arguments.begin();
      if (place >= arguments.size()) arguments.push_back({names.empty() ? "" : names[i], {}});
      const auto* tensor = std::get_if<reference::TracedTensor>(&traced.operands[i]);
      const std::optional<fuzz::Operand> attribute =
          tensor != nullptr && !names.empty() ? fuzz::AsMilAttribute(names[i], tensor->contents)
                                              : std::nullopt;
      arguments[place].value = attribute ? *attribute : Convert(traced.operands[i]);
    }
    return arguments;
  }

  fuzz::Operand Convert(const reference::TracedOperand& operand) {
    if (const auto* constant = std::get_if<Constant>(&operand))
      return std::visit([](const auto& value) { return fuzz::Operand(value); }, *constant);
    if (const auto* ints = std::get_if<fuzz::Ints>(&operand)) return *ints;
    if (const auto* tensor = std::get_if<reference::TracedTensor>(&operand))
      return RefOf(*tensor, Source::kWeight);
    fuzz::Refs refs;
    for (const auto& item : std::get<std::vector<reference::TracedTensor>>(operand))
      refs.push_back(RefOf(item, Source::kWeight));
    return refs;
  }

  fuzz::Ref RefOf(const reference::TracedTensor& x, Source if_new) {
    if (!refs_.contains(x.id))
      refs_[x.id] =
          case_.Add({x.is_argument ? Source::kInput : if_new, x.dtype, x.shape, x.contents});
    return refs_.at(x.id);
  }

  fuzz::Case case_;
  std::map<size_t, fuzz::Ref> refs_;
};

}  // namespace

std::vector<std::string> OpsOf(const Plan& plan) {
  const std::unique_ptr<Subject> subject = MakeLiveSubject(plan.subject, plan.engine);
  if (!subject) {
    throw InputError(
        Format("'{}' cannot run new cases; choose engine or fault:NAME", plan.subject));
  }
  for (const std::string& wanted : plan.ops) {
    if (std::ranges::none_of(fuzz::AllOps(),
                             [&](const fuzz::OpRow& op) { return Selects(wanted, op.name); }))
      throw InputError(Format("--op {}: no op of that name has a generator", wanted));
  }
  std::vector<std::string> names;
  for (const fuzz::OpRow& op : fuzz::AllOps()) {
    const bool is_wanted =
        plan.ops.empty() || std::ranges::any_of(plan.ops, [&](const std::string& wanted) {
          return Selects(wanted, op.name);
        });
    if (is_wanted && subject->Supports(op.name) && reference::Supports(op.name))
      names.push_back(op.name);
  }
  return names;
}

std::vector<fuzz::Case> TraceModels(const Plan& plan) {
  std::vector<fuzz::Case> models;
  for (std::filesystem::path path : plan.models) {
    DataOptions data = plan.data;
    if (IsCaseFolder(path)) {
      const CaseFolder folder = ReadCaseFolder(path);
      path = folder.program;
      data.inputs = folder.inputs;
    }
    const Program program = ReadProgram(path, plan.blobs);
    try {
      for (const reference::Job& job :
           Prepare(program, ChooseFunctions(program, plan.function), data).jobs)
        models.push_back(CaseWriter().Write(reference::Trace(job)));
    } catch (const UnsupportedError& error) {
      if (error.op() == nullptr) throw;
      throw UnsupportedError(Format("{}:{}: {}: {}", program.path, error.op()->location.line,
                                    error.op()->name, error.what()));
    }
  }
  return models;
}

}  // namespace difftest::harness
