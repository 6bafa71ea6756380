#include "harness/engines/faults/fault_subject.h"

#include <stdexcept>

#include "ir/error.h"
#include "ir/program.h"

namespace difftest::harness {
namespace {

using faults::Fault;
using faults::Site;
using faults::Wrong;

void ForEachMutableOp(Block& block, const std::function<void(Block&, size_t)>& visit) {
  for (size_t i = 0; i < block.ops.size(); ++i) {
    for (Block& region : block.ops[i].regions) ForEachMutableOp(region, visit);
    visit(block, i);
  }
}

class FaultyRun {
 public:
  FaultyRun(const Fault& fault, const reference::Job& job, subject::Options options)
      : fault_(fault), program_(*job.program), job_(job), options_(std::move(options)) {
    job_.program = &program_;
    job_.function = &program_.functions[job.function - job.program->functions.data()];
  }

  Observations Run() {
    for (Function& function : program_.functions) {
      ForEachMutableOp(function.body, [&](Block& block, size_t i) {
        if (fault_.rewrite && fault_.Concerns(block.ops[i].name))
          fault_.rewrite(function, block.ops[i]);
      });
    }
    while (true) {
      Observations seen = {forced_};
      try {
        RunOnce(seen);
      } catch (const std::invalid_argument&) {
        if (!last_strike_ || forced_.contains(last_strike_->first)) throw;
        Force(last_strike_->first, last_strike_->second);
        continue;
      } catch (const InputError&) {
        // What comes after a wrong shape or index may not run at all. The wrong value is the news.
        if (!last_strike_) throw;
      }
      return seen;
    }
  }

  bool has_struck() const { return last_strike_.has_value(); }

 private:
  void RunOnce(Observations& seen) {
    const faults::RunSoFar run(job_, seen.values, options_);
    std::map<std::string, Site> sites;
    ForEachReachableOp(program_, *job_.function, [&](const Function& function, const Op& op) {
      if (fault_.strike && fault_.Concerns(op.name) && !op.results.empty())
        sites.emplace(function.values[op.results[0]].key, Site(run, function, op));
    });
    subject::Engine engine = LoadEngine(job_, options_);
    seen.outputs =
        engine.Run(job_.inputs, [&](const std::string& key, const Tensor& value) -> Wrong {
          if (!seen.values.emplace(key, value).second || !sites.contains(key) || value.size() == 0)
            return {};
          Wrong wrong = Strike(sites.at(key), value);
          if (wrong) last_strike_ = {key, seen.values[key] = *wrong};
          return wrong;
        });
    seen.reached = engine.Reached();
  }

  Wrong Strike(const Site& site, const Tensor& right) const {
    try {
      const Wrong wrong = fault_.strike(site);
      return wrong && *wrong != right && site.IsReproducible() ? wrong : Wrong();
    } catch (const UnsupportedError&) {
      return {};
    } catch (const InputError&) {
      return {};  // The fault's variant of the op does not fit these operands.
    }
  }

  // For a value that has another shape, or no memory of its own: its op becomes a constant.
  void Force(const std::string& key, const Tensor& wrong) {
    forced_[key] = wrong;
    const size_t weight = program_.weights.size();
    program_.weights.push_back({{"fault " + key}, wrong.dtype(), wrong.shape()});
    job_.weights.push_back(wrong);
    bool is_done = false;
    for (Function& function : program_.functions) {
      ForEachMutableOp(function.body, [&](Block& block, size_t i) {
        Op& op = block.ops[i];
        if (is_done || op.results.size() != 1 || function.values[op.results[0]].key != key) return;
        is_done = true;
        Op constant = {.kind = OpKind::kWeight,
                       .name = "",
                       .location = op.location,
                       .results = op.results,
                       .target = weight};
        if (!WritesInPlace(op.name)) {
          op = constant;
          return;
        }
        constant.results = {function.values.size()};
        function.values.push_back({"fault", {}});
        op = {OpKind::kOperator,
              "aten.copy_",
              op.location,
              {op.operands[0], constant.results[0]},
              op.results};
        block.ops.insert(block.ops.begin(), constant);
      });
    }
  }

  const Fault& fault_;
  Program program_;
  reference::Job job_;
  subject::Options options_;
  NamedTensors forced_;
  std::optional<std::pair<std::string, Tensor>> last_strike_;
};

}  // namespace

Observations FaultSubject::RunOnce(const reference::Job& job,
                                   const std::set<std::string>& without_passes) {
  bool is_concerned = false;
  ForEachReachableOp(*job.program, *job.function, [&](const Function&, const Op& op) {
    is_concerned |= fault_->Concerns(op.name);
  });
  if (!is_concerned) return EngineSubject::RunOnce(job, without_passes);
  subject::Options options = OptionsWithout(without_passes);
  options.disabled_passes.insert({"pool-codes", "integer-products", "fuse-bias", "fold-batch-norm",
                                  "fuse-residual", "fuse-activation", "keep-codes",
                                  "find-activations", "fuse-norm", "fuse-attention"});
  FaultyRun run(*fault_, job, options);
  Observations seen = run.Run();
  has_struck_ |= run.has_struck() || fault_->rewrite;
  return seen;
}

std::vector<std::string> FaultSubject::Warnings() const {
  if (has_struck_) return {};
  return {"this fault changed no value here, so there was nothing to catch"};
}

}  // namespace difftest::harness
