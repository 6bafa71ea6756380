#include "harness/engines/exposure.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "harness/base/supervisor.h"
#include "harness/engines/onnx/excuse.h"
#include "harness/judge/compare.h"
#include "harness/judge/judge_job.h"
#include "ir/op_name.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

struct ExposedRun {
  Refs exposed;  // Beside the outputs.
  Observations observations;
  std::string warning = {};
};

bool HaveSameOutputs(const Observations& a, const Observations& b) {
  return a.outputs && b.outputs && a.outputs->results == b.outputs->results &&
         a.outputs->mutated_inputs == b.outputs->mutated_inputs && a.unsteady.empty();
}

// Infinite if only one of them is finite somewhere.
double ErrorOf(const Tensor& x, const reference::Expectation& expected) {
  if (Describe(x) != Describe(expected.native)) return HUGE_VAL;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (std::isfinite(x.At(i)) != std::isfinite(expected.native.At(i))) return HUGE_VAL;
  }
  return Distance(x, expected.oracle).rms_error;
}

// Whether a value that diverges is far further off than the same value of another run.
bool IsFarWorse(const Judgement& judgement, const NamedTensors& others) {
  constexpr double kMostHarm = 4;
  return std::ranges::any_of(judgement.mismatches, [&](const Mismatch& mismatch) {
    const auto other = others.find(judgement.ops[mismatch.row].value);
    return other != others.end() && ErrorOf(mismatch.observed, mismatch.expected) >
                                        kMostHarm * ErrorOf(other->second, mismatch.expected);
  });
}

// The values that a run shows only if it is asked to, in order.
Refs InnerValues(const FlatProgram& flat) {
  const Refs outputs = OutputsOf(flat);
  Refs inner;
  for (const Step& step : flat.c.steps) {
    const bool has_one = HasTrait(step.op, reference::Trait::kKeepsForGradient);
    std::ranges::copy_if(step.results, std::back_inserter(inner), [&](Ref ref) {
      return (!has_one || ref == step.results[0]) && !flat.keys[ref.index].empty() &&
             std::ranges::count(outputs, ref) == 0 && ElementCount(flat.c[ref].shape) > 0;
    });
  }
  return inner;
}

class Search {
 public:
  Search(const reference::Job& job, const FlatProgram& flat,
         const std::function<Observations(const Refs&)>& run)
      : job_(&job), flat_(&flat), run_(&run) {}

  ExposedRun Run() {
    ExposedRun untouched = Look({});
    hidden_ = InnerValues(*flat_);
    std::erase_if(hidden_, [&](Ref ref) {
      return untouched.observations.values.contains(flat_->keys[ref.index]);
    });
    if (hidden_.empty()) return untouched;

    ExposedRun best = Inspect(untouched);
    if (!HaveSameOutputs(untouched.observations, best.observations)) {
      UntouchedRun run = {untouched.observations.outputs.value_or(Outputs())};
      if (!Diverges(shipped_)) {
        run.row = RowOfUntouchedRun();
        run.undecided_outputs = shipped_.undecided_outputs;
      }
      best.observations.untouched = std::move(run);
    }
    return best;
  }

 private:
  ExposedRun Look(const Refs& exposed) const { return {exposed, (*run_)(exposed)}; }

  Judgement JudgementOf(const ExposedRun& run) const {
    const Running running(Side::kReference);
    return JudgeJob(*job_, run.observations);
  }

  static bool Diverges(const Judgement& judgement) {
    return std::ranges::any_of(judgement.ops, Fails, &OpResult::verdict);
  }

  ExposedRun Inspect(ExposedRun fused) {
    ExposedRun open;
    try {
      open = Look(hidden_);
    } catch (const UnsupportedError& error) {
      fused.warning = Format(
          "the subject declines the program with more results, so it is judged by fewer values: {}",
          error.what());
      return fused;
    } catch (const std::exception& error) {
      if (!Diverges(JudgementOf(fused))) throw;
      fused.observations.remark = Format("with more results, {}", error.what());
      return fused;
    }
    if (job_->profile.recomputes) DropBypassed(open);
    if (HaveSameOutputs(fused.observations, open.observations)) return open;

    shipped_ = JudgementOf(fused);
    if (!Diverges(shipped_) && shipped_.decides_outputs()) return open;
    Refs cuts = OperandsOfProducts();
    const bool is_cut = CutAt(cuts, fused);
    // Over many layers in half precision, a residual that is never seen gathers too much noise.
    if (is_cut && !Diverges(shipped_) && !shipped_.decides_outputs() && AddResiduals(cuts))
      CutAt(cuts, fused);
    if (!Diverges(shipped_)) return open;
    std::set<std::string> wrong;
    for (const OpResult& row : JudgementOf(open).ops) {
      if (Fails(row.verdict)) wrong.insert(row.value);
    }
    explained_ = Downstream(wrong);
    open_values_ = open.observations.values;
    if (IsUnexplained(fused, shipped_)) return Narrow(std::move(fused));
    if (wrong.empty()) Absolve();
    return open;
  }

  // An engine may show the steps of an activation or a norm, and still get its result from a fused
  // kernel. So a value that diverges gets a second hearing, from before the steps that agree.
  void DropBypassed(ExposedRun& open) const {
    std::set<std::string> wrong;
    for (const OpResult& row : JudgementOf(open).ops) {
      if (Fails(row.verdict)) wrong.insert(row.value);
    }
    if (wrong.empty()) return;
    ExposedRun fewer = open;
    for (const size_t i : StepsBefore(wrong)) {
      if (wrong.contains(flat_->keys[i]) || std::ranges::count(OutputsOf(*flat_), Ref{i}) > 0)
        continue;
      fewer.observations.values.erase(flat_->keys[i]);
    }
    if (!Diverges(JudgementOf(fewer))) open = std::move(fewer);
  }

  // The variables that those values come from by a few ops, none of which is a product.
  std::set<size_t> StepsBefore(const std::set<std::string>& keys) const {
    constexpr int kMostSteps = 8;
    std::map<size_t, int> distances;
    std::set<size_t> found;
    for (const Step& step : flat_->c.steps | std::views::reverse) {
      int distance = kMostSteps + 1;
      for (const Ref ref : step.results) {
        if (distances.contains(ref.index)) distance = std::min(distance, distances.at(ref.index));
        if (keys.contains(flat_->keys[ref.index])) distance = 0;
      }
      if (distance > kMostSteps || (distance > 0 && HasTrait(step.op, reference::Trait::kProduct)))
        continue;
      for (const Ref ref : step.results) found.insert(ref.index);
      for (const Ref ref : step.Reads()) {
        int& own = distances.try_emplace(ref.index, distance + 1).first->second;
        own = std::min(own, distance + 1);
      }
    }
    return found;
  }

  // Engines seldom fuse one product into the next, so a run that shows their operands is often the
  // same run. If its outputs differ, it serves only to find a fault that both have.
  bool CutAt(const Refs& cuts, ExposedRun& fused) {
    if (cuts.empty() || cuts.size() == hidden_.size()) return false;
    try {
      ExposedRun cut = Look(cuts);
      Judgement judgement = JudgementOf(cut);
      const bool shares_fault = Diverges(judgement) && Diverges(shipped_) &&
                                !IsFarWorse(shipped_, cut.observations.values);
      if (!shares_fault && !HaveSameOutputs(fused.observations, cut.observations)) return false;
      fused = std::move(cut);
      shipped_ = std::move(judgement);
      return true;
    } catch (const UnsupportedError&) {
      return false;  // The untouched run's own verdict stands.
    }
  }

  // The sums that several ops read. False if there are no further ones.
  bool AddResiduals(Refs& cuts) const {
    std::vector<int> readers(flat_->c.variables.size());
    for (const Step& step : flat_->c.steps) {
      for (const Ref ref : step.Reads()) ++readers[ref.index];
    }
    const size_t before = cuts.size();
    for (const Step& step : flat_->c.steps) {
      if ((StemOf(step.op) != "add" && step.op != "onnx.Add") || step.results.empty()) continue;
      const Ref sum = step.results[0];
      if (readers[sum.index] > 1 &&
          std::ranges::count(hidden_, sum) > std::ranges::count(cuts, sum))
        cuts.push_back(sum);
    }
    return cuts.size() > before;
  }

  // Each value that diverges has the very bits that ops which all agree come to.
  void Absolve() {
    std::erase_if(shipped_.ops, [](const OpResult& row) { return Fails(row.verdict); });
  }

  OpResult RowOfUntouchedRun() const {
    OpResult row = FunctionRow(*job_->function, Verdict::kAgree, "");
    row.op = "untouched program";
    row.evidence = Evidence::kRegion;
    row.resolution = ResolutionOf(shipped_.ops);
    for (const OpResult& own : shipped_.ops) {
      if (own.evidence == Evidence::kWeak) row.evidence = Evidence::kWeak;
      row.ratio = std::max(row.ratio, own.ratio);
      if (shipped_.decides_outputs() || own.verdict != Verdict::kInconclusive ||
          !own.region.empty() || !own.evidence)
        continue;
      row.verdict = Verdict::kInconclusive;
      row.cause =
          Format("at %{} {}; a run that shows more values has other outputs", own.value, own.cause);
    }
    return row;
  }

  // Of each variable: whether it is one of those, or depends on one.
  std::vector<bool> Reached(const std::function<bool(size_t)>& is_start) const {
    std::vector<bool> reached(flat_->c.variables.size());
    for (size_t i = 0; i < reached.size(); ++i) reached[i] = is_start(i);
    for (const Step& step : flat_->c.steps) {
      if (std::ranges::none_of(step.Reads(), [&](Ref ref) { return reached[ref.index]; })) continue;
      for (const Ref ref : step.results) reached[ref.index] = true;
    }
    return reached;
  }

  // Those keys, and the keys of all that depends on them.
  std::set<std::string> Downstream(std::set<std::string> keys) const {
    const std::vector<bool> reached =
        Reached([&](size_t i) { return keys.contains(flat_->keys[i]); });
    for (size_t i = 0; i < reached.size(); ++i) {
      if (reached[i]) keys.insert(flat_->keys[i]);
    }
    return keys;
  }

  // Whether something is wrong that the run in the open does not account for: by an op that
  // diverges there and does about as much harm, or by coming to the very same value through ops
  // that all agree.
  bool IsUnexplained(const ExposedRun& run, const Judgement& judgement) const {
    if (IsFarWorse(judgement, open_values_)) return true;
    const NamedTensors& values = run.observations.values;
    return std::ranges::any_of(judgement.ops, [&](const OpResult& row) {
      const std::string& key = row.value;
      if (!Fails(row.verdict) ||
          (values.contains(key) && open_values_.contains(key) &&
           values.at(key) == open_values_.at(key) && !run.observations.unsteady.contains(key)))
        return false;
      const bool is_computed = std::ranges::count(flat_->keys, key) > 0 && !IsArgument(key);
      return is_computed ? !explained_.contains(key) : explained_.empty();
    });
  }

  bool IsArgument(const std::string& key) const {
    return flat_->c.variables[std::ranges::find(flat_->keys, key) - flat_->keys.begin()].is_leaf();
  }

  // But for those that are dequantized, which an engine may multiply as the codes that they were.
  Refs OperandsOfProducts() const {
    const std::vector<bool> varies =
        Reached([&](size_t i) { return flat_->c.variables[i].source == Variable::Source::kInput; });
    std::set<size_t> operands;
    std::map<size_t, size_t> codes;
    for (const Step& step : flat_->c.steps) {
      const std::string& op = step.op;
      if (HasTrait(op, reference::Trait::kDequantizes))
        codes[step.results[0].index] = step.Reads()[0].index;
      if (!HasTrait(op, reference::Trait::kProduct)) continue;
      for (const Ref ref : step.Reads()) {
        if (varies[ref.index])
          operands.insert(codes.contains(ref.index) ? codes.at(ref.index) : ref.index);
      }
    }
    Refs cuts;
    std::ranges::copy_if(hidden_, std::back_inserter(cuts),
                         [&](Ref ref) { return operands.contains(ref.index); });
    return cuts;
  }

  // Bisects for the shortest stretch of values that have to stay hidden for it to diverge.
  ExposedRun Narrow(ExposedRun best) {
    std::erase_if(hidden_, [&](Ref ref) { return std::ranges::count(best.exposed, ref) > 0; });
    const Refs always = best.exposed;
    const auto fails_hiding = [&](size_t first, size_t last) {
      Refs exposed = always;
      for (size_t i = 0; i < hidden_.size(); ++i) {
        if (i < first || i >= last) exposed.push_back(hidden_[i]);
      }
      ExposedRun run = Look(exposed);
      const bool fails = IsUnexplained(run, JudgementOf(run));
      if (fails) best = std::move(run);
      return fails;
    };
    size_t first = 0;
    size_t last = hidden_.size();
    for (size_t cures = last; cures - first > 1;) {
      const size_t middle = std::midpoint(first, cures);
      (fails_hiding(middle, last) ? first : cures) = middle;
    }
    for (size_t cures = first; last - cures > 1;) {
      const size_t middle = std::midpoint(cures, last);
      (fails_hiding(first, middle) ? last : cures) = middle;
    }
    best.observations.remark = hidden_.empty() ? "it did not diverge when it was run again"
                                               : Format("it vanishes once %{} is observed",
                                                        flat_->keys[hidden_[first].index]);
    return best;
  }

  const reference::Job* job_;
  const FlatProgram* flat_;
  const std::function<Observations(const Refs&)>* run_;
  Judgement shipped_;  // Of the untouched run, or of one that speaks for it.
  std::set<std::string> explained_;
  NamedTensors open_values_;
  Refs hidden_;  // What the untouched program does not show, in order.
};

}  // namespace

void AnnounceRuns(FlatSubject& engine, const reference::Job& job) {
  const FlatProgram flat = engine.Prepare(job);
  const Refs inner = InnerValues(flat);
  Refs results = OutputsOf(flat);
  engine.Announce(job, flat, results);
  results.insert(results.end(), inner.begin(), inner.end());
  if (!inner.empty()) engine.Announce(job, flat, results);
}

Observations Observe(Subject& subject, const reference::Job& job,
                     const std::set<std::string>& without_passes, Holding holding) {
  auto* engine = dynamic_cast<FlatSubject*>(&subject);
  if (engine == nullptr || engine->takes_single_ops() ||
      (!without_passes.empty() && engine->has_run(job)))
    return holding == Holding::kAllValues ? subject.Run(job, without_passes)
                                          : subject.Start(job, without_passes);
  const FlatProgram flat = engine->Prepare(job);
  const std::function<Observations(const Refs&)> run = [&](const Refs& exposed) {
    return engine->RunShowing(job, flat, exposed, without_passes);
  };
  ExposedRun best = Search(job, flat, run).Run();
  if (!best.warning.empty()) engine->Warn(best.warning);
  if (auto* reader = dynamic_cast<OnnxSubject*>(engine))
    ExcuseTranslation(*reader, job, flat, best.exposed, best.observations);
  engine->GoOnShowing(job, best.exposed);
  return std::move(best.observations);
}

}  // namespace difftest::harness
