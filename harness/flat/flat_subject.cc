#include "harness/flat/flat_subject.h"

#include <algorithm>
#include <ranges>

#include "harness/flat/exposure.h"
#include "harness/isolation.h"
#include "harness/subjects/repeat.h"
#include "harness/traced_case.h"

namespace difftest::harness {
namespace {

using fuzz::Ref;

// It has outputs only if the engine gave them all.
Observations ByKey(const FlatProgram& flat, const std::map<size_t, Tensor>& values) {
  Observations observations;
  for (const auto& [index, value] : values) {
    if (!flat.keys[index].empty()) observations.values[flat.keys[index]] = value;
  }
  bool is_whole = true;
  const auto value_of = [&](Ref ref) {
    if (values.contains(ref.index)) return values.at(ref.index);
    is_whole &= flat.c[ref].is_leaf();
    return flat.c[ref].contents;
  };
  Outputs outputs;
  for (const Ref ref : flat.results) outputs.results.push_back(value_of(ref));
  for (const auto& [index, ref] : flat.mutated_inputs)
    outputs.mutated_inputs[index] = value_of(ref);
  if (is_whole) observations.outputs = std::move(outputs);
  return observations;
}

// What LibTorch makes of one step's operands; or, if they are too wrong, of the right ones.
std::vector<Tensor> StandIn(const fuzz::Case& one) {
  std::vector<Tensor> right;
  for (const Ref ref : one.steps[0].results) right.push_back(one[ref].contents);
  return RunNatively(fuzz::ToProgram(one)).value_or(right);
}

}  // namespace

bool FlatSubject::Accepts(const Function& function, const Op& op) const {
  const auto is_tensor = [&](ValueId id) { return function.values[id].type.is_tensor(); };
  if (takes_single_ops() || std::ranges::none_of(op.results, is_tensor)) return true;
  std::string name = op.name;
  if (fuzz::Step{name, {}}.writes_in_place())
    name.erase(std::min(name.find('.', name.find('.') + 1), name.size()) - 1, 1);
  return Supports(name);
}

std::string FlatSubject::WhyUnsupported(const fuzz::Case& c, const fuzz::Step& step) const {
  if (!Supports(step.op)) return Format("the subject lacks {}", step.op);
  for (const fuzz::Refs& refs : {step.Reads(), step.results}) {
    for (const Ref ref : refs) {
      if (!Has(c[ref].dtype)) return Format("the subject lacks {}", Name(c[ref].dtype));
    }
  }
  return "";
}

Observations FlatSubject::Run(const reference::Job& job,
                              const std::set<std::string>& without_passes) {
  const FlatProgram flat = Flatten(job);
  if (OutputsOf(flat).empty())
    throw UnsupportedError("it returns no tensor for the subject to compute");
  if (takes_single_ops()) return Repeat(settings_.repeat, [&] { return RunOpByOp(flat); });
  try {
    for (size_t i = 0; i < flat.c.steps.size(); ++i) {
      const std::string reason = WhyUnsupported(flat.c, flat.c.steps[i]);
      if (!reason.empty()) throw UnsupportedStep(reason, i);
    }
    if (!without_passes.empty() && exposed_.contains(job.function))
      return RunWhole(flat, exposed_.at(job.function), without_passes);
    Sight sight = Expose(job, flat, [&](const fuzz::Refs& exposed) {
      return RunWhole(flat, exposed, without_passes);
    });
    if (!sight.warning.empty()) Warn(sight.warning);
    exposed_[job.function] = sight.exposed;
    return std::move(sight.observations);
  } catch (const UnsupportedStep& error) {
    throw UnsupportedError(error.what(), flat.ops.at(error.step()));
  }
}

Observations FlatSubject::RunWhole(const FlatProgram& flat, const fuzz::Refs& exposed,
                                   const std::set<std::string>& without_passes) {
  fuzz::Refs results = OutputsOf(flat);
  results.insert(results.end(), exposed.begin(), exposed.end());
  const Running running(Side::kSubject);
  const Loaded loaded = Load(flat.c, results, without_passes);
  return Repeat(settings_.repeat, [&] { return ByKey(flat, loaded()); });
}

// Each op is given what the engine made of those before it.
Observations FlatSubject::RunOpByOp(FlatProgram flat) {
  Values values;
  std::map<std::string, std::string> stand_ins;
  for (size_t i = 0; i < flat.c.steps.size(); ++i) {
    const fuzz::Step& step = flat.c.steps[i];
    if (fuzz::GivesQuantized(flat.c, &step))
      throw UnsupportedError("a quantized tensor cannot be handed over op by op", flat.ops[i]);
    const fuzz::Case one = fuzz::Excerpt(flat.c, {i});
    const fuzz::Refs& results = one.steps[0].results;
    std::string reason = WhyUnsupported(one, one.steps[0]);
    Values given;
    try {
      const Running running(Side::kSubject);
      if (reason.empty()) given = Load(one, results, {})();
    } catch (const UnsupportedError& error) {
      reason = error.what();
    }
    for (size_t k = 0; k < results.size(); ++k) {
      fuzz::Variable& y = flat.c[step.results[k]];
      const bool is_given = given.contains(results[k].index);
      const Tensor value = is_given ? given.at(results[k].index) : StandIn(one).at(k);
      if (!is_given)
        stand_ins[flat.keys[step.results[k].index]] =
            reason.empty() ? "the subject left this result out" : reason;
      values[step.results[k].index] = value;
      y.contents =
          value.dtype() == y.dtype && value.shape() == y.shape ? value : StandIn(one).at(k);
    }
  }
  Observations observations = ByKey(flat, values);
  stand_ins.erase("");
  observations.stand_ins = std::move(stand_ins);
  return observations;
}

}  // namespace difftest::harness
