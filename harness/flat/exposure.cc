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

    // Bounds grow too wide across several products. Engines seldom fuse one into the next.
    Sight fused = std::move(untouched);
    Opinion opinion = OpinionOf(fused);
    if (const Refs cuts = OperandsOfProducts(); opinion.is_weak && !cuts.empty()) {
      Sight cut = Look(cuts);
      if (const Opinion better = OpinionOf(cut); better.fails || !opinion.fails) {
        fused = std::move(cut);
        opinion = better;
      }
    }
    Sight open = Look(hidden_);
    if (!opinion.fails || OpinionOf(open).fails) return open;
    return Narrow(std::move(fused));
  }

 private:
  struct Opinion {
    bool fails;
    bool is_weak;
  };

  Sight Look(const Refs& exposed) const { return {exposed, (*run_)(exposed)}; }

  Opinion OpinionOf(const Sight& sight) const {
    const Running running(Side::kReference);
    const std::vector<OpResult> ops = Judge(*job_, sight.observations).ops;
    return {std::ranges::any_of(ops, Fails, &OpResult::verdict),
            std::ranges::count(ops, std::optional(Evidence::kWeak), &OpResult::evidence) > 0};
  }

  // But for those that are dequantized, which an engine may multiply as the codes that they were.
  Refs OperandsOfProducts() const {
    std::set<size_t> operands;
    std::map<size_t, size_t> codes;
    for (const fuzz::Step& step : flat_->c.steps) {
      const fuzz::Role role = fuzz::RoleOf(step.op);
      if (role == fuzz::Role::kDequantize) codes[step.results[0].index] = step.Reads()[0].index;
      if (role != fuzz::Role::kProduct) continue;
      for (const Ref ref : step.Reads()) {
        if (DependsOnInput(ref))
          operands.insert(codes.contains(ref.index) ? codes.at(ref.index) : ref.index);
      }
    }
    Refs cuts;
    std::ranges::copy_if(hidden_, std::back_inserter(cuts),
                         [&](Ref ref) { return operands.contains(ref.index); });
    return cuts;
  }

  bool DependsOnInput(Ref ref) const { return varying_[ref.index]; }

  std::vector<bool> Varying() const {
    std::vector<bool> varying;
    for (const fuzz::Variable& x : flat_->c.variables)
      varying.push_back(x.source == fuzz::Variable::Source::kInput);
    for (const fuzz::Step& step : flat_->c.steps) {
      const bool varies =
          std::ranges::any_of(step.Reads(), [&](Ref ref) { return varying[ref.index]; });
      for (const Ref ref : step.results) varying[ref.index] = varies;
    }
    return varying;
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
      const bool fails = OpinionOf(sight).fails;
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
  std::vector<bool> varying_ = Varying();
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
