#include "harness/inputs/traced_case.h"

#include <algorithm>
#include <set>
#include <utility>

#include "fuzz/op_table.h"
#include "harness/base/supervisor.h"
#include "ir/case/attributes.h"
#include "ir/onnx/types.h"

namespace difftest::harness {
namespace {

using Source = Variable::Source;

class CaseWriter {
 public:
  TracedCase Write(const std::vector<reference::TracedOp>& trace) {
    for (const reference::TracedOp& traced : trace) {
      Step step = {traced.name, ArgumentsOf(traced)};
      for (const reference::TracedTensor& y : traced.results) {
        step.results.push_back(RefOf(y, Source::kResult));
        case_.producers[step.results.back().index] = case_.whole.steps.size();
      }
      if (!traced.is_whole) case_.broken.insert(case_.whole.steps.size());
      case_.whole.steps.push_back(std::move(step));
      case_.lines.push_back(traced.op == nullptr ? 0 : traced.op->location.line);
      case_.ops.push_back(traced.op);
      case_.effects.push_back(traced.effect);
    }
    return std::move(case_);
  }

 private:
  std::vector<Argument> ArgumentsOf(const reference::TracedOp& traced) {
    // A call within a composite has ATen's arguments.
    const bool has_names = !traced.name.empty() && traced.name == traced.op->name;
    const auto names = has_names ? traced.op->operand_names : std::vector<std::string>();
    std::vector<Argument> arguments;
    for (const fuzz::Parameter& parameter : fuzz::ParametersOf(traced.name))
      arguments.push_back({parameter.name, {}});
    if (arguments.empty()) {
      for (const reference::SchemaArgument& argument : reference::SchemaOf(traced.name))
        arguments.push_back({argument.name, {}});
    }
    for (size_t i = 0; i < traced.operands.size(); ++i) {
      const size_t place = names.empty() ? i
                                         : std::ranges::find(arguments, names[i], &Argument::name) -
                                               arguments.begin();
      if (place >= arguments.size()) arguments.push_back({names.empty() ? "" : names[i], {}});
      const auto* tensor = std::get_if<reference::TracedTensor>(&traced.operands[i]);
      std::optional<Operand> attribute;
      if (tensor != nullptr && !names.empty()) {
        attribute = onnx::IsOnnxOp(traced.name)
                        ? AsOnnxAttribute(traced.name, names[i], tensor->contents)
                        : AsMilAttribute(names[i], tensor->contents);
      }
      arguments[place].value = attribute ? *attribute : Convert(traced.operands[i]);
    }
    return arguments;
  }

  Operand Convert(const reference::TracedOperand& operand) {
    if (const auto* tensor = std::get_if<reference::TracedTensor>(&operand))
      return RefOf(*tensor, Source::kWeight);
    const auto* list = std::get_if<reference::TracedTensors>(&operand);
    if (list == nullptr) return PlainOperand(operand);
    Refs refs;
    for (const auto& item : *list) refs.push_back(item ? RefOf(*item, Source::kWeight) : kGap);
    return refs;
  }

  Ref RefOf(const reference::TracedTensor& x, Source if_new) {
    if (refs_.contains(x.id)) {
      Tensor& contents = case_.whole[refs_.at(x.id)].contents;
      if (!contents.defined()) contents = x.contents;
      return refs_.at(x.id);
    }
    const Ref ref = case_.whole.Add({.source = x.is_argument ? Source::kInput : if_new,
                                     .dtype = x.dtype,
                                     .shape = x.shape,
                                     .contents = x.contents});
    case_.keys.push_back(x.key);
    case_.ids.push_back(x.id);
    if (!x.key.empty()) case_.refs.emplace(x.key, ref);
    return refs_[x.id] = ref;
  }

  TracedCase case_;
  std::map<size_t, Ref> refs_;
};

TracedCase TraceKeeping(const std::set<size_t>& ids, const reference::Job& job,
                        const Observations& observations) {
  const Observations fresh = observations.Again();
  const Running running(Side::kReference);
  return TraceCase(job, {.keeps_contents = [&](size_t id) { return ids.contains(id); },
                         .adopted = [&](const std::string& key) { return fresh.Take(key); }});
}

}  // namespace

std::optional<size_t> TracedCase::StepOf(const std::string& key) const {
  if (!refs.contains(key) || !producers.contains(refs.at(key).index)) return std::nullopt;
  return producers.at(refs.at(key).index);
}

std::vector<size_t> TracedCase::WithAncestors(const std::vector<size_t>& steps,
                                              size_t levels) const {
  std::set<size_t> all(steps.begin(), steps.end());
  for (std::vector<size_t> newest = steps; levels-- > 0 && !newest.empty();) {
    for (const size_t step : std::exchange(newest, {})) {
      for (const Ref ref : whole.steps[step].Reads()) {
        if (producers.contains(ref.index) && all.insert(producers.at(ref.index)).second)
          newest.push_back(producers.at(ref.index));
      }
    }
  }
  return {all.begin(), all.end()};
}

Refs TracedCase::VariablesOf(const std::vector<size_t>& steps) const {
  Refs variables;
  for (const size_t step : steps) {
    for (const Refs& some : {whole.steps[step].Reads(), whole.steps[step].results})
      variables.insert(variables.end(), some.begin(), some.end());
  }
  return variables;
}

std::vector<size_t> TracedCase::Readers(size_t step) const {
  std::vector<size_t> readers;
  const Refs& results = whole.steps[step].results;
  for (size_t later = step + 1; later < whole.steps.size(); ++later) {
    const Refs reads = whole.steps[later].Reads();
    if (std::ranges::find_first_of(reads, results) != reads.end()) readers.push_back(later);
  }
  return readers;
}

TracedCase TraceCase(const reference::Job& job, const reference::TraceOptions& options) {
  TracedCase traced = CaseWriter().Write(reference::Trace(job, options));
  traced.whole.onnx_opset = onnx::OpsetOf(*job.function);
  return traced;
}

TracedCase TraceCase(const reference::Job& job, const Observations& observations) {
  return TraceKeeping({}, job, observations);
}

void LoadContents(const Refs& wanted, const reference::Job& job, const Observations& observations,
                  TracedCase& traced) {
  if (std::ranges::all_of(wanted, [&](Ref ref) { return traced.whole[ref].contents.defined(); }))
    return;
  std::set<size_t> ids;
  for (const Ref ref : wanted) ids.insert(traced.ids[ref.index]);
  traced = TraceKeeping(ids, job, observations);
}

Operand PlainOperand(const reference::TracedOperand& plain) {
  if (const auto* ints = std::get_if<Ints>(&plain)) return *ints;
  if (const auto* reals = std::get_if<Reals>(&plain)) return *reals;
  return std::visit([](const auto& value) { return Operand(value); }, std::get<Constant>(plain));
}

reference::Job JobOf(const Runnable& runnable) {
  reference::Job job = {&runnable.program, runnable.program.functions.data(), {}, runnable.inputs};
  for (const Weight& weight : runnable.program.weights) job.weights.push_back(weight.data);
  return job;
}

std::optional<std::vector<Tensor>> RunNatively(const Runnable& runnable) {
  const Running running(Side::kReference);
  try {
    return reference::Native(JobOf(runnable)).Run().results;
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const UnsupportedError&) {
    return std::nullopt;
  }
}

}  // namespace difftest::harness
