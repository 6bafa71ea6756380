#include "harness/explain/precision/meter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "harness/base/text.h"
#include "harness/inputs/prepare.h"
#include "harness/inputs/retype.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

using reference::ComputedTensor;
using reference::Narrowing;

// How many elements the runs of a ranking may compute in all: some seconds' worth.
constexpr int64_t kRankingElements = 1'000'000'000;

bool CanCompare(const Tensor& x, const Tensor& standard) {
  return x.defined() && IsFloat(standard.dtype()) && x.shape() == standard.shape();
}

// Of each output, over the runs.
using Outcome = std::map<std::pair<const Function*, size_t>, Closeness>;

void Compare(const Function* function, const std::vector<Tensor>& results,
             const std::vector<Tensor>& standard, Outcome& outcome) {
  for (size_t i = 0; i < std::min(results.size(), standard.size()); ++i) {
    if (CanCompare(results[i], standard[i])) outcome[{function, i}].Add(results[i], standard[i]);
  }
}

double WorstNoise(const Outcome& outcome) {
  double worst = 0;
  for (const Closeness& closeness : outcome | std::views::values)
    worst = std::max(worst, closeness.noise());
  return worst;
}

}  // namespace

bool MayLosePrecision(const Program& program) {
  bool quantizes = false;
  for (const Function& function : program.functions) {
    ForEachOp(function, [&](const Function&, const Op& op) {
      quantizes |=
          op.name.find("uantize") != std::string::npos || op.name.starts_with("onnx.QLinear");
    });
  }
  return quantizes || HasHalfPrecision(program);
}

PrecisionMeter::PrecisionMeter(const Program& original, PrecisionOptions options)
    : options_(std::move(options)) {
  if (HasHalfPrecision(original))
    widened_ = std::make_unique<Program>(Retype(original, DType::kF32));
  if (options_.float_model.empty()) return;
  named_ = std::make_unique<Program>(ReadProgram(options_.float_model));
  for (const Weight& weight : named_->weights) {
    if (!weight.data.defined())
      throw InputError(
          named_->path,
          Format("a float model has to hold its weights, and this lacks {}", weight.name()));
  }
}

reference::Job PrecisionMeter::InFloat(const reference::Job& original) {
  if (!widened_) return original;
  reference::Job job = original;
  if (!widened_weights_.empty()) job.weights = widened_weights_;
  job = Retype({job}, *widened_)[0];
  widened_weights_ = job.weights;
  return job;
}

reference::Job PrecisionMeter::OfFloatModel(const reference::Job& in_float) const {
  const Function& function =
      named_->Entry(named_->Entries().size() == 1 ? "" : in_float.function->name);
  if (function.body.arguments.size() != in_float.inputs.size()) {
    throw InputError(named_->path, Format("it takes {}, and the model {}",
                                          Count(function.body.arguments.size(), "input"),
                                          in_float.inputs.size()));
  }
  reference::Job job = {named_.get(), &function, {}, in_float.inputs};
  for (const Weight& weight : named_->weights) job.weights.push_back(weight.data);
  return job;
}

PrecisionMeter::Row& PrecisionMeter::RowFor(const std::string& key, const std::string& op,
                                            int line) {
  const auto [place, is_new] = places_.emplace(key, rows_.size());
  if (is_new) rows_.push_back({{key, op, line}});
  return rows_[place->second];
}

// An input or a weight gets a row only if it does not fit.
void PrecisionMeter::AddData(const reference::Job& in_float, const reference::Job& narrowed) {
  const auto add = [&](const Tensor& x, const Tensor& standard, const std::string& name,
                       const char* kind, int line) {
    if (x.dtype() == standard.dtype()) return;
    const Closeness closeness(x, standard);
    if (closeness.overflowed() || closeness.underflowed())
      RowFor(name, kind, line).closeness = closeness;
  };
  const Function& function = *in_float.function;
  for (size_t i = 0; i < in_float.inputs.size(); ++i) {
    add(narrowed.inputs[i], in_float.inputs[i],
        KeyInFrame(function.values[function.body.arguments[i]].key, narrowed.frame), "input",
        function.location.line);
  }
  // Only --dtype changes weights, and they are the same for each sample and frame.
  if (narrowed.program->default_float == DType::kF32 || narrowed.frame > 0 ||
      std::ranges::count(runs_, &function, [](const Run& run) { return run.in_float.function; }) >
          0)
    return;
  ForEachReachableOp(*in_float.program, function, [&](const Function&, const Op& op) {
    if (op.kind != OpKind::kWeight) return;
    add(narrowed.weights[op.target], in_float.weights[op.target],
        in_float.program->weights[op.target].name(), "weight", op.location.line);
  });
}

Outputs PrecisionMeter::Add(const reference::Job& in_float, const reference::Job& narrowed,
                            const Observations& observations, const std::vector<Port>& outputs) {
  AddData(in_float, narrowed);
  std::map<std::string, ComputedTensor> seen;
  elements_ = 0;
  const auto note = [&](ComputedTensor x) {
    elements_ += x.value.size();
    const bool is_half = IsHalf(x.value.dtype());
    if (is_half || x.clipped) {
      const OpToKeep description = {x.key, x.op->name, x.op->location.line, x.op->origin};
      Narrowed& op = narrowed_.emplace(x.number, description).first->second;
      if (is_half) op.half = x.value.dtype();
    }
    if (!IsFloat(x.value.dtype()) && !x.clipped) return;
    Row& row = RowFor(KeyInFrame(x.key, narrowed.frame), x.op->name, x.op->location.line);
    if (x.clipped) row.loss.clipped = (row.clipped += *x.clipped) / ++row.runs;
    if (observations.values.contains(x.key)) x.value = observations.values.at(x.key);
    seen.emplace(x.key, x);
  };
  std::vector<Tensor> results =
      RunNarrowed(narrowed, [](size_t) { return Narrowing(); }, note).results;

  const auto compare = [&](const ComputedTensor& standard) {
    const auto found = seen.find(standard.key);
    if (found == seen.end()) return;
    const ComputedTensor& x = found->second;
    // A float model may have real values under the name of codes.
    const bool is_codes = !IsFloat(x.value.dtype());
    if (CanCompare(x.value, standard.value) && (!is_codes || standard.clipped))
      rows_[places_.at(KeyInFrame(x.key, narrowed.frame))].closeness.Add(
          x.value, standard.value, is_codes ? x.zero_point : 0);
    seen.erase(found);
  };
  const auto in_full = [](size_t) { return Narrowing{.spares_codes = true}; };
  Outputs standard = RunNarrowed(named_ ? OfFloatModel(in_float) : in_float, in_full, compare);

  double worst = 0;
  for (size_t i = 0; i < std::min({results.size(), standard.results.size(), outputs.size()}); ++i) {
    const std::string& key = outputs[i].value;
    if (observations.values.contains(key)) results[i] = observations.values.at(key);
    if (const Outputs* shipped = observations.FindShippedOutputs();
        shipped != nullptr && i < shipped->results.size())
      results[i] = shipped->results[i];
    if (!CanCompare(results[i], standard.results[i])) continue;
    auto found = std::ranges::find(outputs_, key, &decltype(outputs_)::value_type::first);
    if (found == outputs_.end()) found = outputs_.emplace(found, key, Closeness());
    found->second.Add(results[i], standard.results[i]);
    worst = std::max(worst, Closeness(results[i], standard.results[i]).noise());
  }
  if (!narrowed.frame) runs_.push_back({in_float, standard.results, worst});
  return standard;
}

std::vector<PrecisionLoss> PrecisionMeter::Values() const {
  std::vector<PrecisionLoss> values;
  if (narrowed_.empty() && !named_) return values;
  const auto if_finite = [](double x) {
    return std::isfinite(x) ? std::optional(x) : std::nullopt;
  };
  for (const Row& row : rows_) {
    if (!row.closeness.has_elements() && !row.loss.clipped) continue;
    PrecisionLoss& loss = values.emplace_back(row.loss);
    loss.overflowed = row.closeness.overflowed();
    loss.underflowed = row.closeness.underflowed();
    loss.sqnr_db = if_finite(row.closeness.sqnr_db());
    if (row.closeness.has_elements()) loss.cosine = if_finite(row.closeness.cosine());
  }
  return values;
}

std::vector<Tensor> PrecisionMeter::Simulate(const reference::Job& in_float,
                                             const std::set<size_t>& narrowed) const {
  const auto narrowing_of = [&](size_t op) {
    return narrowed.contains(op) ? Narrowing{narrowed_.at(op).half}
                                 : Narrowing{.spares_codes = true};
  };
  return RunNarrowed(in_float, narrowing_of).results;
}

// Parts are ranked on the sample that loses most.
std::vector<std::pair<Part, double>> PrecisionMeter::WorstParts() const {
  constexpr size_t kMostModules = 32;  // Past these, one layer's is too small a part to matter,
  constexpr double kShareOfOneLayer = 0.5;  // unless it does this much of the harm of them all.
  const Run& worst = *std::ranges::max_element(runs_, {}, &Run::noise);
  const std::vector<Tensor> in_full = named_ ? Simulate(worst.in_float, {}) : worst.standard;
  const auto worst_of = [&](const std::vector<Part>& parts, size_t most_runs) {
    const auto harm = [&](std::span<const size_t> chosen) {
      std::set<size_t> ops;
      for (const size_t i : chosen) ops.insert(parts[i].ops.begin(), parts[i].ops.end());
      Outcome outcome;
      Compare(nullptr, Simulate(worst.in_float, ops), in_full, outcome);
      return WorstNoise(outcome);
    };
    std::vector<size_t> all(parts.size());
    std::iota(all.begin(), all.end(), 0);
    return WorstOps(all, harm, most_runs);
  };
  std::map<size_t, OpToKeep> ops;
  for (const auto& [number, op] : narrowed_) ops.emplace(number, op.description);
  std::vector<Part> parts = PartsOf(ops, false);
  if (parts.size() > kMostModules) parts = PartsOf(ops, true);

  std::vector<std::pair<Part, double>> ranked;
  for (const auto [i, share] : worst_of(parts, kRankingElements / (elements_ + 1)))
    ranked.emplace_back(parts[i], share);
  if (ranked.empty() || ranked[0].first.module.find('*') == std::string::npos) return ranked;
  std::erase_if(ops, [&](const auto& op) {
    return !std::ranges::binary_search(ranked[0].first.ops, op.first);
  });
  const std::vector<Part> layers = PartsOf(ops, false);
  const std::vector<Culprit> culprits = worst_of(layers, 0);
  if (!culprits.empty() && culprits[0].share >= kShareOfOneLayer)
    ranked[0] = {layers[culprits[0].op], ranked[0].second * culprits[0].share};
  return ranked;
}

// What keeping a part gains is measured on all samples. Errors that cancelled may then not, so a
// part that does harm alone need not help.
std::vector<OpToKeep> PrecisionMeter::Rank(double sqnr_db) const {
  constexpr double kLeastGainDb = 0.5;
  const auto sqnr_with = [&](const std::set<size_t>& narrowed) {
    Outcome outcome;
    for (const Run& run : runs_)
      Compare(run.in_float.function, Simulate(run.in_float, narrowed), run.standard, outcome);
    return Decibels(WorstNoise(outcome));
  };
  const auto numbers = narrowed_ | std::views::keys;
  std::set<size_t> left(numbers.begin(), numbers.end());
  double last = sqnr_with(left);
  // The subject may do better than LibTorch, which rounds every value.
  double to_beat = std::max(last, sqnr_db);
  std::vector<OpToKeep> ranking;
  size_t worth_keeping = 0;
  for (const auto& [part, share] : WorstParts()) {
    std::set<size_t> fewer = left;
    for (const size_t op : part.ops) fewer.erase(op);
    OpToKeep kept = narrowed_.at(part.ops[0]).description;
    kept.share = share;
    kept.sqnr_db = sqnr_with(fewer);
    kept.ops = std::ssize(part.ops);
    if (kept.ops > 1 || !kept.op.starts_with("onnx.")) kept.module = part.module;
    if (kept.sqnr_db < last - kLeastGainDb) continue;
    // One may gain only with the next, as an op that overflows does with its reader. Both then
    // have the SQNR that they reach together.
    ranking.push_back(kept);
    last = kept.sqnr_db;
    left = std::move(fewer);
    if (last <= to_beat + kLeastGainDb) continue;
    to_beat = last;
    for (; worth_keeping < ranking.size(); ++worth_keeping) ranking[worth_keeping].sqnr_db = last;
  }
  ranking.resize(worth_keeping);
  return ranking;
}

std::optional<Loss> PrecisionMeter::Total(bool may_rank) const {
  if (narrowed_.empty() && !named_) return std::nullopt;
  Loss loss = {.against = options_.float_model, .min_sqnr_db = options_.min_sqnr_db};
  for (const auto& [key, closeness] : outputs_) {
    loss.outputs.emplace_back(key, closeness.sqnr_db(), closeness.cosine());
    loss.is_missed |= closeness.sqnr_db() < options_.min_sqnr_db.value_or(-HUGE_VAL);
  }
  constexpr double kMuchLostDb = 20;
  const bool is_worth_it = options_.min_sqnr_db || named_ ||
                           std::ranges::any_of(loss.outputs, [](const Loss::Output& output) {
                             return output.sqnr_db < kMuchLostDb;
                           });
  if (((may_rank && is_worth_it) || loss.is_missed) && !runs_.empty() && !loss.outputs.empty())
    loss.keep_in_float = Rank(std::ranges::min(loss.outputs, {}, &Loss::Output::sqnr_db).sqnr_db);
  return loss;
}

}  // namespace difftest::harness
