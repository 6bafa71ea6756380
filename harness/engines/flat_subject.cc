#include "harness/engines/flat_subject.h"

#include <algorithm>
#include <ranges>

#include "harness/base/supervisor.h"
#include "harness/engines/engine_subject.h"
#include "harness/inputs/traced_case.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

constexpr const char* kLeftOut = "the subject left this result out";

Observations ByKey(const FlatProgram& flat, const std::map<size_t, Tensor>& values) {
  Observations observations;
  for (const auto& [index, value] : values) {
    if (!flat.keys[index].empty()) observations.values[flat.keys[index]] = value;
  }
  // An output that is missing must not pass on the strength of the values before it.
  const auto value_of = [&](Ref ref) {
    if (values.contains(ref.index)) return values.at(ref.index);
    if (const std::string& key = flat.keys[ref.index]; !flat.c[ref].is_leaf()) {
      if (key.empty()) throw UnsupportedError("the subject left an output out");
      observations.stand_ins[key] = kLeftOut;
    }
    return flat.c[ref].contents;
  };
  Outputs outputs;
  for (const Ref ref : flat.results) outputs.results.push_back(value_of(ref));
  for (const auto& [index, ref] : flat.mutated_inputs)
    outputs.mutated_inputs[index] = value_of(ref);
  observations.outputs = std::move(outputs);
  return observations;
}

// What LibTorch makes of one step's operands; or, if they are too wrong, of the right ones.
std::vector<Tensor> StandIn(const Case& one) {
  std::vector<Tensor> right;
  for (const Ref ref : one.steps[0].results) right.push_back(one[ref].contents);
  return RunNatively(ToProgram(one)).value_or(right);
}

}  // namespace

bool FlatSubject::Accepts(const Function& function, const Op& op) const {
  const auto is_tensor = [&](ValueId id) { return function.values[id].type.is_tensor(); };
  if (takes_single_ops() || std::ranges::none_of(op.results, is_tensor)) return true;
  std::string name = op.name;
  if (Step{name, {}}.writes_in_place()) name.erase(WithoutOverload(name).size() - 1, 1);
  return Supports(name);
}

std::string FlatSubject::WhyUnsupported(const Case& c, const Step& step) const {
  if (!Supports(step.op)) return Format("the subject lacks {}", step.op);
  for (const Refs& refs : {step.Reads(), step.results}) {
    for (const Ref ref : refs) {
      if (!Has(c[ref].dtype)) return Format("the subject lacks {}", Name(c[ref].dtype));
    }
  }
  return "";
}

FlatProgram FlatSubject::Prepare(const reference::Job& job) const {
  FlatProgram flat = Flatten(job, takes_single_ops());
  if (OutputsOf(flat).empty())
    throw UnsupportedError("it returns no tensor for the subject to compute");
  for (size_t i = 0; i < flat.c.steps.size() && !takes_single_ops(); ++i) {
    const std::string reason = WhyUnsupported(flat.c, flat.c.steps[i]);
    if (!reason.empty()) throw UnsupportedError(reason, flat.ops[i]);
  }
  return flat;
}

Observations FlatSubject::Run(const reference::Job& job,
                              const std::set<std::string>& without_passes) {
  const FlatProgram flat = Prepare(job);
  if (takes_single_ops()) return Repeat(job, settings_.repeat, [&] { return RunOpByOp(flat); });
  return RunShowing(job, flat, has_run(job) ? exposed_.at(job.function) : Refs(), without_passes);
}

Observations FlatSubject::RunShowing(const reference::Job& job, const FlatProgram& flat,
                                     const Refs& exposed,
                                     const std::set<std::string>& without_passes) {
  Refs results = OutputsOf(flat);
  results.insert(results.end(), exposed.begin(), exposed.end());
  const Running running(Side::kSubject);
  try {
    const Loaded loaded = LoadWhole(job, flat, results, without_passes);
    return Repeat(job, settings_.repeat, [&] { return ByKey(flat, loaded()); });
  } catch (const UnsupportedStep& error) {
    throw UnsupportedError(error.what(), flat.ops.at(error.step()));
  }
}

// Each op is given what the engine made of those before it.
Observations FlatSubject::RunOpByOp(FlatProgram flat) {
  Values values;
  std::map<std::string, std::string> stand_ins;
  std::map<size_t, std::string> unnamed;  // The stand-ins that have no key, by variable.
  for (size_t i = 0; i < flat.c.steps.size(); ++i) {
    const Step& step = flat.c.steps[i];
    if (GivesQuantized(flat.c, &step))
      throw UnsupportedError("a quantized tensor cannot be handed over op by op", flat.ops[i]);
    const Case one = Excerpt(flat.c, {i});
    auto [given, reason] = RunAlone(one);
    // The cast that a write in place ends with has the key of the op before it.
    if (i > 0 && flat.ops[i] == flat.ops[i - 1] && !step.Reads().empty() &&
        unnamed.contains(step.Reads()[0].index) && step.op.starts_with("prims."))
      std::tie(given, reason) = std::pair(Values(), unnamed.at(step.Reads()[0].index));
    for (size_t k = 0; k < step.results.size(); ++k) {
      const size_t index = step.results[k].index;
      const auto found = given.find(one.steps[0].results[k].index);
      const Tensor value = values[index] =
          found != given.end() ? found->second : StandIn(one).at(k);
      if (found == given.end())
        (flat.keys[index].empty() ? unnamed[index] : stand_ins[flat.keys[index]]) = reason;
      Variable& y = flat.c.variables[index];
      y.contents =
          value.dtype() == y.dtype && value.shape() == y.shape ? value : StandIn(one).at(k);
    }
  }
  Observations observations = ByKey(flat, values);
  observations.stand_ins = std::move(stand_ins);
  return observations;
}

std::pair<FlatSubject::Values, std::string> FlatSubject::RunAlone(const Case& one) {
  if (const std::string reason = WhyUnsupported(one, one.steps[0]); !reason.empty())
    return {{}, reason};
  try {
    const Running running(Side::kSubject);
    return {Load(one, one.steps[0].results, {})(), kLeftOut};
  } catch (const UnsupportedError& error) {
    return {{}, error.what()};
  } catch (const std::exception&) {
    if (RunNatively(ToProgram(one))) throw;
    return {{}, "an earlier op's wrong result makes it invalid"};
  }
}

}  // namespace difftest::harness
