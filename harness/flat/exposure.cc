#include "harness/flat/exposure.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "fuzz/op_table.h"
#include "harness/isolation.h"
#include "harness/judge/judge.h"

namespace difftest::harness {
namespace {

using fuzz::Ref;
using fuzz::Refs;

// Weak evidence rests on the error that LibTorch happened to make. Against a run that is inside its
// derived bounds, it counts only from this many times its own estimate.
constexpr double kClearRatio = 16;

class Search {
 public:
  Search(const reference::Job& job, const FlatProgram& flat,
         const std::function<Observations(const Refs&)>& run)
      : job_(&job), flat_(&flat), run_(&run) {}

  Sight Run() {
    Sight untouched = Look({});
    const Refs outputs = OutputsOf(*flat_);
    for (const fuzz::Step& step : flat_->c.steps) {
      std::ranges::copy_if(step.results, std::back_inserter(hidden_), [&](Ref ref) {
        const std::string& key = flat_->keys[ref.index];
        return !key.empty() && !untouched.observations.values.contains(key) &&
               std::ranges::count(outputs, ref) == 0 && flat_->c[ref].contents.size() > 0;
      });
    }
    if (hidden_.empty()) return untouched;

    Sight fused = std::move(untouched);
    Opinion opinion = OpinionOf(fused);
    try {
      // Bounds grow too wide across several products. Engines seldom fuse one into the next.
      if (const Refs cuts = OperandsOfProducts(); opinion.is_weak && !cuts.empty()) {
        Sight cut = Look(cuts);
        if (const Opinion better = OpinionOf(cut);
            !better.wrong.empty() || !opinion.is_clearly_wrong) {
          fused = std::move(cut);
          opinion = better;
        }
      }
      Sight open = Look(hidden_);
      if (opinion.is_weak)
        open.warning =
            "where it is left to fuse ops, the subject is judged partly on weak evidence";
      if (opinion.wrong.empty()) return open;
      explained_ = Downstream(OpinionOf(open).wrong);
      open_values_ = open.observations.values;
      return IsUnexplained(fused, opinion) ? Narrow(std::move(fused)) : open;
    } catch (const UnsupportedError& error) {
      fused.warning = Format(
          "the subject declines the program with more results, so it is judged by fewer values: {}",
          error.what());
    } catch (const std::exception& error) {
      if (opinion.wrong.empty()) throw;
      fused.observations.remark = Format("with more results, {}", error.what());
    }
    return fused;
  }

 private:
  struct Opinion {
    std::set<std::string> wrong;  // By key.
    bool is_weak = false;
    bool is_clearly_wrong = false;
  };

  Sight Look(const Refs& exposed) const { return {exposed, (*run_)(exposed)}; }

  Opinion OpinionOf(const Sight& sight) const {
    const Running running(Side::kReference);
    Opinion opinion;
    for (const OpResult& row : Judge(*job_, sight.observations).ops) {
      if (Fails(row.verdict)) opinion.wrong.insert(row.value);
      const bool is_weak = row.evidence == Evidence::kWeak;
      opinion.is_weak |= is_weak;
      opinion.is_clearly_wrong |= Fails(row.verdict) && (!is_weak || row.ratio > kClearRatio);
    }
    return opinion;
  }

  // Of each variable: whether it is one of those, or depends on one.
  std::vector<bool> Reached(const std::function<bool(size_t)>& is_start) const {
    std::vector<bool> reached(flat_->c.variables.size());
    for (size_t i = 0; i < reached.size(); ++i) reached[i] = is_start(i);
    for (const fuzz::Step& step : flat_->c.steps) {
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
  // diverges there, or by coming to the very same value through ops that all agree.
  bool IsUnexplained(const Sight& sight, const Opinion& opinion) const {
    const NamedTensors& values = sight.observations.values;
    return std::ranges::any_of(opinion.wrong, [&](const std::string& key) {
      if (values.contains(key) && open_values_.contains(key) &&
          values.at(key) == open_values_.at(key) && !sight.observations.unsteady.contains(key))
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
    const std::vector<bool> varies = Reached(
        [&](size_t i) { return flat_->c.variables[i].source == fuzz::Variable::Source::kInput; });
    std::set<size_t> operands;
    std::map<size_t, size_t> codes;
    for (const fuzz::Step& step : flat_->c.steps) {
      const fuzz::Role role = fuzz::RoleOf(step.op);
      if (role == fuzz::Role::kDequantize) codes[step.results[0].index] = step.Reads()[0].index;
      if (role != fuzz::Role::kProduct) continue;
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
  Sight Narrow(Sight best) {
    std::erase_if(hidden_, [&](Ref ref) { return std::ranges::count(best.exposed, ref) > 0; });
    const Refs always = best.exposed;
    const auto fails_hiding = [&](size_t first, size_t last) {
      Refs exposed = always;
      for (size_t i = 0; i < hidden_.size(); ++i) {
        if (i < first || i >= last) exposed.push_back(hidden_[i]);
      }
      Sight sight = Look(exposed);
      const bool fails = IsUnexplained(sight, OpinionOf(sight));
      if (fails) best = std::move(sight);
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
  std::set<std::string> explained_;
  NamedTensors open_values_;
  Refs hidden_;  // What the untouched program does not show, in order.
};

}  // namespace

Refs OutputsOf(const FlatProgram& flat) {
  Refs all = flat.results;
  std::ranges::copy(flat.mutated_inputs | std::views::values, std::back_inserter(all));
  Refs outputs;
  for (const Ref ref : all) {
    if (!flat.c[ref].is_leaf() && std::ranges::count(outputs, ref) == 0) outputs.push_back(ref);
  }
  return outputs;
}

Sight Expose(const reference::Job& job, const FlatProgram& flat,
             const std::function<Observations(const Refs& exposed)>& run) {
  return Search(job, flat, run).Run();
}

}  // namespace difftest::harness
