#include "harness/runs/against/conversion.h"

#include <algorithm>
#include <ranges>

#include "harness/base/text.h"
#include "harness/explain/causes/diagnose.h"
#include "harness/inputs/retype.h"
#include "harness/judge/judge_job.h"
#include "harness/judge/profiles.h"
#include "harness/judge/spread.h"
#include "harness/runs/against/pairing.h"
#include "harness/runs/against/source.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// Two runs in bf16 drift apart by less than the first. The second still takes a likeness.
constexpr double kDriftGap = 0.1;
constexpr double kLooseGap = 0.9;

const OpResult* FirstFailure(const Judgement& judgement) {
  const auto found = std::ranges::find_if(judgement.ops, Fails, &OpResult::verdict);
  return found == judgement.ops.end() ? nullptr : &*found;
}

size_t VariableOf(const Unrolled& run, const std::string& key) {
  return std::ranges::find(run.flat().keys, key) - run.flat().keys.begin();
}

std::string Title(const Unrolled& run, size_t variable) {
  const Op* op = variable < run.flat().keys.size() ? run.OpOf(variable) : nullptr;
  if (op == nullptr) return "an output";
  return Format("%{} = {}{}", run.flat().keys[variable], op->name,
                op->origin.empty() ? "" : Format(" ({})", op->origin));
}

// Whether ops that only move elements lead to it from one of those.
bool IsViewOf(const Unrolled& run, size_t variable, const std::set<size_t>& bases) {
  const Step* step = run.flat().c.Producer({variable});
  if (step == nullptr || step->Reads().empty() || !HasTrait(step->op, reference::Trait::kView))
    return false;
  const size_t base = step->Reads()[0].index;
  return bases.contains(base) || IsViewOf(run, base, bases);
}

class Check {
 public:
  Check(const reference::Job& source, const reference::Job& model,
        std::vector<std::string>& warnings)
      : job_(source), source_(source), model_(model), warnings_(warnings) {
    pairs_ = PairByContent({&source_, source_.telling()}, {&model_, model_.telling()}, kDriftGap);
    PairOutputs();
  }

  // Fills in all but the row's function and op.
  void Run(OpResult& row) {
    Judgement judgement = JudgePastDoubts(job_, Showing(pairs_));
    if (FirstFailure(judgement) != nullptr) DropChanceMatches(judgement);
    if (FirstFailure(judgement) != nullptr) return Blame(std::move(judgement), row);
    row.evidence = std::ranges::count(judgement.ops, Evidence::kWeak, &OpResult::evidence) > 0
                       ? Evidence::kWeak
                       : Evidence::kRegion;
    if (!strangers_.empty()) {
      row.cause = Format("{} has no output like {}", name(), Abridge(strangers_));
    } else if (const std::optional<size_t> unseen = UnseenValue()) {
      row.cause = Format("it has no value like {} of {}, and only whole numbers follow that",
                         Title(source_, *unseen), name());
    } else if (!judgement.undecided_outputs.empty() ||
               std::ssize(judgement.missing_outputs) >
                   std::ranges::count(outputs_, std::optional<size_t>()) ||
               std::ranges::count(judgement.ops, Verdict::kUnsupported, &OpResult::verdict) > 0) {
      const auto is_doubt = [](const OpResult& own) {
        return !Passes(own.verdict) && own.region.empty();
      };
      const auto doubt = std::ranges::find_if(judgement.ops, is_doubt);
      row.cause = Format("whether it parts from {} cannot be told", name());
      if (doubt != judgement.ops.end())
        row.cause +=
            Format(" at {}; {}", Title(source_, VariableOf(source_, doubt->value)), doubt->cause);
    } else {
      row.verdict = Verdict::kAgree;
      row.resolution = ResolutionOf(judgement.ops);
    }
  }

  // Of the source's value that is blamed, if one is.
  const std::optional<Mismatch>& mismatch() const { return mismatch_; }
  Conversion Tally() const { return {name(), source_.telling().size(), pairs_.size()}; }

 private:
  const std::string& name() const { return job_.program->path; }

  // For each of the model's outputs, the place of the source's. Only ONNX's names are meant.
  std::vector<size_t> PlacesByName() const {
    if (source_.flat().c.onnx_opset == 0 || model_.flat().c.onnx_opset == 0) return {};
    const Refs& own = source_.flat().results;
    std::vector<size_t> places;
    for (const auto [k] : model_.flat().results) {
      const auto key_of = [&](Ref ref) { return source_.flat().keys[ref.index]; };
      const auto found = std::ranges::find(own, model_.flat().keys[k], key_of);
      if (found == own.end() || model_.flat().keys[k].empty()) return {};
      places.push_back(found - own.begin());
    }
    return places;
  }

  // If it has fewer, each takes a later one that is near it, or the next of its shape.
  std::vector<size_t> PlacesInOrder() const {
    const Refs& own = source_.flat().results;
    const Refs& others = model_.flat().results;
    std::vector<size_t> places;
    for (size_t first = 0; const auto [k] : others) {
      const size_t spare = own.size() - std::min(own.size(), others.size());
      const size_t end = std::min(own.size(), places.size() + spare + 1);
      std::optional<size_t> chosen;
      for (size_t place = end; place-- > first;) {
        const size_t i = own[place].index;
        const auto is_near = [&](size_t j) {
          return pairs_.contains(j) && model_[pairs_.at(j)] == model_[k];
        };
        if (source_[i].shape() == model_[k].shape() &&
            (!chosen || is_near(i) || !is_near(own[*chosen].index)))
          chosen = place;
      }
      places.push_back(chosen.value_or(first));
      first = places.back() + 1;
    }
    return places;
  }

  // Unless it has all of them, outputs are judged as values, of which each has to be an op's one.
  bool CanStandFor(size_t k, size_t place) const {
    const Refs& own = source_.flat().results;
    if (place >= own.size()) return false;
    if (model_.flat().results.size() >= own.size()) return true;
    const size_t i = own[place].index;
    for (size_t other = 0; other < own.size(); ++other) {
      const std::optional<size_t> earlier = outputs_[other];
      if (own[other].index == i && earlier && model_[*earlier] != model_[k]) return false;
    }
    return source_.OpOf(i) != nullptr || source_[i] == model_[k];
  }

  void PairOutputs() {
    const Refs& own = source_.flat().results;
    std::vector<size_t> places = PlacesByName();
    if (places.empty()) places = PlacesInOrder();
    outputs_.resize(own.size());
    for (size_t j = 0; const auto [k] : model_.flat().results) {
      if (const size_t place = places[j++]; CanStandFor(k, place)) {
        outputs_[place] = k;
      } else {
        strangers_.push_back("%" + model_.flat().keys[k]);
      }
    }
    for (size_t place = 0; place < own.size(); ++place) {
      if (outputs_[place]) continue;
      warnings_.push_back(
          Format("the model lacks an output of {}: {}", name(), Title(source_, own[place].index)));
    }
  }

  // The model's value in the dtype of the source's, unless that changes more than a float's digits.
  Tensor Like(size_t i, size_t k, const Shape& shape) const {
    const Tensor& x = model_[k];
    const std::vector<double> values = ValuesOf(x);
    const Tensor y = Tensor::Of(source_[i].dtype(), shape, values);
    const bool fits = IsFloat(x.dtype()) ? IsFloat(y.dtype()) : ValuesOf(y) == values;
    return fits ? y : Tensor::Of(x.dtype(), shape, values);
  }

  // The source's floats that are compared.
  std::set<size_t> FloatsIn(const Pairs& pairs) const {
    std::set<size_t> floats;
    for (const auto& [i, k] : pairs) floats.insert(i);
    for (size_t place = 0; const auto [i] : source_.flat().results) {
      if (outputs_[place++] && IsFloat(source_[i].dtype())) floats.insert(i);
    }
    return floats;
  }

  // A float that only whole numbers follow, such as labels. Those hide most mistakes in it.
  std::optional<size_t> UnseenValue() const {
    for (size_t place = 0; const auto [end] : source_.flat().results) {
      if (!outputs_[place++]) continue;
      for (const size_t i : source_.LostBefore(end, FloatsIn(pairs_))) {
        const std::string& op = source_.OpOf(i)->name;
        if (!HasTrait(op, reference::Trait::kView) && !HasTrait(op, reference::Trait::kKeepsOrder))
          return i;
      }
    }
    return std::nullopt;
  }

  Observations Showing(const Pairs& pairs) const {
    Observations observations;
    const FlatProgram& flat = source_.flat();
    for (const auto& [i, k] : pairs)
      observations.values[flat.keys[i]] = Like(i, k, source_[i].shape());
    Outputs outputs;
    for (size_t place = 0; const auto [i] : flat.results) {
      const std::optional<size_t> k = outputs_[place++];
      if (!k) continue;
      const bool is_as_is = model_[*k].dtype() == source_[i].dtype();
      outputs.results.push_back(is_as_is ? model_[*k] : Like(i, *k, model_[*k].shape()));
      if (source_.OpOf(i) != nullptr) observations.values[flat.keys[i]] = outputs.results.back();
    }
    for (const auto& [place, ref] : model_.flat().mutated_inputs)
      outputs.mutated_inputs[place] = model_[ref.index];
    if (outputs.results.size() == outputs_.size()) observations.outputs = std::move(outputs);
    return observations;
  }

  // Two values may be near each other and yet mean different things, as a sum does before and after
  // a small bias. A true difference shows again in the next pair.
  void DropChanceMatches(Judgement& judgement) {
    Pairs fewer = pairs_;
    for (const OpResult& row : judgement.ops) {
      if (Fails(row.verdict)) fewer.erase(VariableOf(source_, row.value));
    }
    const std::vector<bool> shows_again = source_.WithAncestors(FloatsIn(fewer));
    if (fewer.size() == pairs_.size() ||
        !std::ranges::all_of(pairs_, [&](const auto& pair) { return shows_again[pair.first]; }))
      return;
    Judgement second = JudgePastDoubts(job_, Showing(fewer));
    if (FirstFailure(second) != nullptr) return;
    const size_t first = VariableOf(source_, FirstFailure(judgement)->value);
    warnings_.push_back(Format("{} is near {} of {} and not within rounding, but what follows is",
                               Title(model_, pairs_.at(first)), Title(source_, first), name()));
    pairs_ = std::move(fewer);
    judgement = std::move(second);
  }

  // Behind a gross mistake no values are near each other. The verdict stands by now, so that a
  // wrong guess at their pairs can only misplace it.
  Pairs WithLostValues(size_t i, size_t k) const {
    std::set<size_t> of_source;
    std::set<size_t> of_model;
    for (const auto& [own, other] : pairs_) {
      of_source.insert(own);
      of_model.insert(other);
    }
    const Candidates source = {&source_, source_.LostBefore(i, of_source)};
    const Candidates model = {&model_, model_.LostBefore(k, of_model)};
    Pairs pairs = pairs_;
    Pairs guesses = PairByContent(source, model, kLooseGap);
    // What only moves a paired value's elements is no counterpart of what changes them.
    std::erase_if(guesses, [&](const auto& pair) {
      return IsViewOf(source_, pair.first, of_source) && !IsViewOf(model_, pair.second, of_model);
    });
    for (const auto& [own, other] : guesses) of_model.insert(other);
    for (const auto& [own, other] : PairByOrigin(source, model)) {
      if (!of_model.contains(other)) guesses.emplace(own, other);
    }
    pairs.merge(guesses);
    return pairs;
  }

  std::optional<size_t> PartnerOf(size_t i, const Pairs& pairs) const {
    for (size_t place = 0; place < outputs_.size(); ++place) {
      if (source_.flat().results[place].index == i && outputs_[place]) return outputs_[place];
    }
    return pairs.contains(i) ? std::optional(pairs.at(i)) : std::nullopt;
  }

  void Blame(Judgement judgement, OpResult& row) {
    Pairs pairs = pairs_;
    size_t i = VariableOf(source_, FirstFailure(judgement)->value);
    if (const std::optional<size_t> k = PartnerOf(i, pairs); k && !pairs.contains(i)) {
      Pairs more = WithLostValues(i, *k);
      Judgement closer = JudgeJob(job_, Showing(more));
      if (FirstFailure(closer) != nullptr) {
        pairs = std::move(more);
        judgement = std::move(closer);
      }
    }
    // Only the first is worth a search for its cause.
    const size_t first = FirstFailure(judgement) - judgement.ops.data();
    std::erase_if(judgement.mismatches, [&](const Mismatch& x) { return x.row != first; });
    if (!judgement.mismatches.empty()) mismatch_ = judgement.mismatches[0];
    Diagnose(job_, Showing(pairs), nullptr, judgement);
    const OpResult& own = judgement.ops[first];
    i = VariableOf(source_, own.value);
    static_cast<Comparison&>(row) = own;
    if (i < source_.flat().keys.size() && source_.OpOf(i) != nullptr)
      row.origin = source_.OpOf(i)->origin;
    row.cause = Format("it parts from {} {}; {}", name(), PlaceOf(judgement, own), own.cause);
    if (const std::optional<size_t> k = PartnerOf(i, pairs); k && model_.OpOf(*k) != nullptr) {
      row.value = model_.flat().keys[*k];
      row.line = model_.OpOf(*k)->location.line;
    }
  }

  std::string PlaceOf(const Judgement& judgement, const OpResult& row) const {
    const auto title = [&](const std::string& key) {
      return Title(source_, VariableOf(source_, key));
    };
    if (row.detail && row.detail->suspects.size() == 1)
      return "at " + title(row.detail->suspects[0].value);
    std::vector<std::string> keys;
    for (const OpResult& member : judgement.ops) {
      const size_t i = VariableOf(source_, member.value);
      if ((member.region == row.value || &member == &row) && !member.is_view &&
          std::ranges::binary_search(source_.telling(), i))
        keys.push_back(member.value);
    }
    if (keys.size() < 2) return "at " + title(keys.empty() ? row.value : keys[0]);
    return Format("in the {} ops from {} to {}", keys.size(), title(keys.front()),
                  title(keys.back()));
  }

  const reference::Job& job_;
  Unrolled source_;
  Unrolled model_;
  std::vector<std::string>& warnings_;
  Pairs pairs_;
  std::optional<Mismatch> mismatch_;
  std::vector<std::optional<size_t>> outputs_;  // For each of the source's, the model's variable.
  std::vector<std::string> strangers_;          // The model's outputs that the source lacks.
};

// With what any exporter may do to the arithmetic, and those further trades.
Conversion CheckAt(reference::Job source, const reference::Job& model, const std::string& trades,
                   OpResult& row, std::vector<std::string>& warnings,
                   std::optional<Mismatch>* mismatch = nullptr) {
  source.profile = ReadProfile("moved-scales,half-folding,excess-precision" + trades);
  source.profile.activation_absolute = 2e-7;  // As log(sigmoid(x)) has, and 1 + erf(x).
  Check check(source, model, warnings);
  check.Run(row);
  if (mismatch != nullptr) *mismatch = check.mismatch();
  return check.Tally();
}

// An exporter may spell out an op in steps that each round to half, and what that allows would hide
// small mistakes. So the model runs in f32 first, and then as it is, where it may overflow.
Conversion CheckInHalf(const reference::Job& source, const reference::Job& model, OpResult& row,
                       std::vector<std::string>& warnings) {
  OpResult as_it_is = row;
  if (!model.stand_ins.empty()) return CheckAt(source, model, ",half-arithmetic", row, warnings);
  // The inputs and weights that it keeps in f32 are first rounded as the source's are.
  const Program narrow = Retype(*model.program, PrecisionOf(*source.program).value_or(DType::kF32));
  const Program wide = Retype(narrow, DType::kF32);
  Conversion tally = CheckAt(source, Retype(Retype({model}, narrow), wide)[0], "", row, warnings);
  if (Fails(row.verdict)) return tally;
  std::vector<std::string> again;
  // What could overflow cannot be judged. If it does, values lose their likeness.
  const bool is_alike =
      CheckAt(source, model, ",half-arithmetic", as_it_is, again).paired >= tally.paired;
  if (Fails(as_it_is.verdict) || (Passes(row.verdict) && !Passes(as_it_is.verdict) && !is_alike)) {
    row = as_it_is;
    row.cause += "; it does not if it runs in f32";
  }
  return tally;
}

}  // namespace

Conversion CheckConversion(const std::vector<reference::Job>& sources, const reference::Job& model,
                           Judgement& judgement, std::vector<std::string>& warnings,
                           std::optional<Mismatch>* mismatch) {
  OpResult open = FunctionRow(*model.function, Verdict::kInconclusive, "");
  open.op = kConversionRow;
  OpResult row = open;
  Conversion conversion = {sources[0].program->path};
  try {
    for (const size_t warned = warnings.size(); const reference::Job& source : sources) {
      row = open;
      warnings.resize(warned);
      conversion = HasHalfPrecision(*model.program)
                       ? CheckInHalf(source, model, row, warnings)
                       : CheckAt(source, model, "", row, warnings, mismatch);
      if (!Fails(row.verdict)) break;
    }
  } catch (const UnsupportedError& error) {
    row.verdict = Verdict::kUnsupported;
    row.cause = Format("it cannot be set beside {}: {}{}", conversion.source,
                       error.op() == nullptr ? "" : error.op()->name + ": ", error.what());
  }
  if (row.verdict == Verdict::kInconclusive && !judgement.outputs.empty())
    judgement.undecided_outputs.push_back(judgement.outputs[0].value);
  judgement.ops.push_back(std::move(row));
  return conversion;
}

}  // namespace difftest::harness
