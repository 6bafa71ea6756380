#include "harness/judge/judge.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/data/roles.h"
#include "harness/judge/compare.h"
#include "harness/judge/dependencies.h"
#include "harness/judge/unordered.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using reference::Site;
using Expect = std::function<reference::Expectation()>;

constexpr size_t kMostMismatches = 100;
// Past these the ensemble joins a bound. Through several products that is far wider than it need
// be.
constexpr double kResolutionOfShortRegion = 1e-2;
constexpr double kResolutionOfLongRegion = 1e-4;

bool IsDead(const Tensor& x) {
  if (!IsFloat(x.dtype()) || x.size() < 2) return false;
  for (int64_t i = 1; i < x.size(); ++i) {
    if (std::isfinite(x.At(i)) && x.At(i) != x.At(0)) return false;
  }
  return true;
}

class LockStepJudge {
 public:
  LockStepJudge(const reference::Job& job, const Observations& observations)
      : job_(job), observations_(observations) {}

  Judgement Run() {
    try {
      judgement_.results = reference::RunInLockStep(
          job_, [&](const Site& site, const Expect& expect) { return Visit(site, expect); });
      CheckForExtraOutputs();
    } catch (const InputError& error) {
      // A wrong value that was adopted, such as an index, can make a valid program fail.
      if (std::ranges::none_of(judgement_.ops, Fails, &OpResult::verdict)) throw;
      AddRow("return", "return", job_.function->location.line).cause =
          Format("the reference could not go on: {}", error.what());
    }
    AddLackingOps();
    FindUndecidedOutputs();
    AddUntouchedRun();
    return std::move(judgement_);
  }

 private:
  using Node = SiteNode;

  OpResult& AddRow(const std::string& value, const std::string& op, int line) {
    OpResult& row = judgement_.ops.emplace_back();
    row.function = job_.function->name;
    row.value = value;
    row.op = op;
    row.line = line;
    return row;
  }

  std::optional<Tensor> Visit(const Site& site, const Expect& expect) {
    const size_t id = nodes_.size();
    nodes_.push_back({site.op, site.sources});
    nodes_.back().is_unsteady = std::ranges::any_of(
        site.sources, [&](size_t source) { return nodes_[source].is_unsteady; });
    if (site.kind == Site::Kind::kComputed || site.kind == Site::Kind::kView) {
      nodes_.back().row = judgement_.ops.size();
      OpResult& row = AddRow(site.key, site.op->name, site.op->location.line);
      row.is_view = site.kind == Site::Kind::kView;
      row.cause = "no observed value depends on it";
    }
    std::optional<Tensor> observed = Find(site);
    if (!observed && site.op != nullptr && observations_.stand_ins.contains(site.key))
      left_out_.emplace(id, observations_.stand_ins.at(site.key));
    if (site.op == nullptr && RepeatsWhatWasLeftOut(id)) observed.reset();
    // A dump has a result under its op's key, which has been taken.
    nodes_.back().is_observed =
        site.kind == Site::Kind::kResult && !observed && judgement_.used_keys.contains(site.key);
    if (!observed && site.op != nullptr) return observed;

    reference::Expectation expected = expect();
    if (site.op == nullptr) {
      judgement_.outputs.emplace_back(job_.function->name, site.key, expected.native.dtype(),
                                      expected.native.shape());
      const bool is_known = observed || nodes_[id].is_observed ||
                            expected.oracle.data<void>() == expected.native.data<void>();
      Outputs& unseen = judgement_.unseen;
      (site.kind == Site::Kind::kResult ? unseen.results.emplace_back()
                                        : unseen.mutated_inputs[site.index]) =
          is_known ? Tensor() : expected.oracle;
    }
    if (observed) {
      const Tensor judged = InOrder(id, *observed, expected);
      Record(id, site, judged, expected);
    }
    return observed;
  }

  // The indices of an unsorted top k have to come in the order of its values, just before them.
  Tensor InOrder(size_t id, const Tensor& observed, reference::Expectation& expected) {
    if (!expected.unordered_axis || Describe(observed) != Describe(expected.native))
      return observed;
    const size_t axis = *expected.unordered_axis;
    expected.unordered_axis.reset();
    const bool follows_values = ordered_ && *ordered_ + 1 == id && nodes_[id].op != nullptr &&
                                nodes_[id].op == nodes_[*ordered_].op;
    if (!follows_values) order_ = OrderOf(expected.oracle, observed, axis);
    ordered_ = id;
    return Arranged(observed, order_);
  }

  bool RepeatsWhatWasLeftOut(size_t output) const {
    const auto is_left_out = [&](size_t site) { return left_out_.contains(site); };
    return !left_out_.empty() && std::ranges::any_of(RegionBehind(nodes_, output), is_left_out);
  }

  std::optional<Tensor> Find(const Site& site) {
    if (const Outputs* given = site.op == nullptr ? observations_.FindOutputs() : nullptr) {
      const Outputs& outputs = *given;
      if (site.kind == Site::Kind::kResult) {
        return ++results_ <= outputs.results.size() ? outputs.results[site.index]
                                                    : Tensor(DType::kBool, {0});
      }
      const auto mutated = outputs.mutated_inputs.find(site.index);
      return mutated != outputs.mutated_inputs.end() ? mutated->second : job_.inputs[site.index];
    }
    const std::optional<Tensor> value = observations_.Take(site.key);
    return value && judgement_.used_keys.insert(site.key).second ? value : std::nullopt;
  }

  void Record(size_t id, const Site& site, const Tensor& observed,
              const reference::Expectation& expected) {
    // What is seen through casts and copies is the value of the op behind them.
    size_t owner = id;
    while (!nodes_[owner].row && nodes_[owner].sources.size() == 1 &&
           !nodes_[nodes_[owner].sources[0]].is_observed) {
      owner = nodes_[owner].sources[0];
    }
    if (!nodes_[owner].row) owner = id;
    nodes_[id].is_observed = nodes_[owner].is_observed = true;
    const std::vector<size_t> region = RegionBehind(nodes_, owner);
    const auto is_product = [&](size_t member) {
      return nodes_[member].row && IsProduct(*nodes_[member].op);
    };
    const auto products = std::ranges::count_if(region, is_product) +
                          (nodes_[owner].op != nullptr && is_product(owner) ? 1 : 0);
    const auto [tolerance, judged_by] = WithUsersTolerance(expected, owner, region);
    Comparison comparison = Compare(
        observed, judged_by, products > 1 ? kResolutionOfLongRegion : kResolutionOfShortRegion);
    const bool is_wrong = comparison.verdict == Verdict::kDiverge;
    AddWhatTheSubjectSays(site, nodes_[id], comparison);
    nodes_[id].passed = Passes(comparison.verdict);

    if (comparison.verdict == Verdict::kInconclusive) {
      std::ranges::move(ValuesThatSplit(region, nodes_, judgement_.ops),
                        std::back_inserter(judgement_.wanted));
    }
    if ((site.op == nullptr || products > 0) && IsDead(expected.native) &&
        std::ranges::count(judgement_.dead_values, site.key) == 0) {
      judgement_.dead_values.push_back(site.key);
    }

    // An output that only repeats what its op was judged on gets a row only if it is wrong.
    const bool is_news =
        Fails(comparison.verdict) || (!Passes(comparison.verdict) && !region.empty());
    if (!nodes_[owner].row && (is_news || (site.op == nullptr && site.sources.empty()))) {
      nodes_[owner].row = judgement_.ops.size();
      if (site.op != nullptr) {
        AddRow(site.key, site.op->name, site.op->location.line);
      } else {
        AddRow(site.key, site.kind == Site::Kind::kResult ? "return" : "mutated input",
               job_.function->location.line);
      }
    }
    std::string key = site.key;
    if (const std::optional<size_t> index = nodes_[owner].row) {
      OpResult& row = judgement_.ops[*index];
      static_cast<Comparison&>(row) = comparison;
      row.type = Describe(observed);
      key = row.value;
      if (tolerance != nullptr) row.tolerance = tolerance->reason;
      if (is_wrong && row.verdict == Verdict::kDiverge)
        Keep(*index, observed,
             row.evidence == Evidence::kWeak ? WithEnsembleBound(judged_by) : judged_by);
    }
    for (const size_t member : region) JudgeMember(nodes_[member], comparison, key);
  }

  void AddWhatTheSubjectSays(const Site& site, Node& node, Comparison& comparison) const {
    if (site.op != nullptr && observations_.stand_ins.contains(site.key)) {
      comparison = {.verdict = Verdict::kUnsupported,
                    .cause = observations_.stand_ins.at(site.key)};
    }
    // A change is charged to the first value that shows it.
    if (observations_.unsteady.contains(site.key) && !std::exchange(node.is_unsteady, true)) {
      const std::string rest =
          Fails(comparison.verdict) ? comparison.cause : "it stays within its bound";
      comparison.verdict = Verdict::kDiverge;
      comparison.cause = Format("{}; {}", observations_.unsteady.at(site.key), rest);
    }
    if (Fails(comparison.verdict) && !observations_.remark.empty())
      comparison.cause += "; " + observations_.remark;
  }

  void Keep(size_t row, const Tensor& observed, reference::Expectation expected) {
    if (judgement_.mismatches.size() == kMostMismatches) return;
    // These hold on to the op's operands.
    expected.replay = nullptr;
    expected.rerun = nullptr;
    judgement_.mismatches.push_back({row, observed, std::move(expected)});
  }

  // A rule replaces the bound of an op that is judged alone. In a region, the reference has carried
  // each op's on from where it applies.
  std::pair<const reference::Tolerance*, reference::Expectation> WithUsersTolerance(
      const reference::Expectation& expected, size_t owner, std::vector<size_t> members) const {
    if (job_.profile.tolerances.empty()) return {nullptr, expected};
    members.insert(members.begin(), owner);
    std::erase_if(members, [&](size_t member) {
      const std::optional<size_t> row = nodes_[member].row;
      return !row || judgement_.ops[*row].is_view;
    });
    for (const size_t member : members) {
      const reference::Tolerance* tolerance = job_.profile.ToleranceFor(nodes_[member].op->name);
      if (tolerance == nullptr) continue;
      const bool is_alone = members.size() == 1;
      return {tolerance, is_alone || member == owner
                             ? WithTolerance(expected, *tolerance, !is_alone)
                             : expected};
    }
    return {nullptr, expected};
  }

  // An op can be in several regions. A divergence of any outweighs the others' agreement.
  void JudgeMember(Node& member, const Comparison& comparison, const std::string& key) {
    if (!member.row || member.is_suspect) return;
    OpResult& row = judgement_.ops[*member.row];
    member.is_suspect = Fails(comparison.verdict);
    if (Passes(row.verdict) && !member.is_suspect) return;
    const bool agrees = Passes(comparison.verdict);
    row.region = key;
    row.evidence = comparison.evidence == Evidence::kWeak ? Evidence::kWeak : Evidence::kRegion;
    row.verdict = agrees ? Verdict::kAgree : Verdict::kInconclusive;
    row.ratio = agrees ? comparison.ratio : std::nullopt;
    row.resolution = comparison.resolution;
    row.cause = agrees ? ""
                       : Format("it is judged with {}, which {}", key,
                                member.is_suspect ? "diverges" : "is inconclusive");
  }

  void AddLackingOps() {
    for (const auto& [site, cause] : left_out_) {
      const std::optional<size_t> index = nodes_[site].row;
      OpResult& row =
          index ? judgement_.ops[*index] : AddRow("return", "return", job_.function->location.line);
      static_cast<Comparison&>(row) = {.verdict = Verdict::kUnsupported, .cause = cause};
    }
    if (observations_.lacking.empty()) return;
    ForEachReachableOp(*job_.program, *job_.function, [&](const Function& function, const Op& op) {
      if (!observations_.lacking.contains(&op)) return;
      OpResult& row = AddRow(op.results.empty() ? "" : function.values[op.results[0]].key, op.name,
                             op.location.line);
      row.verdict = Verdict::kUnsupported;
      row.cause = observations_.lacking.at(&op);
    });
  }

  void CheckForExtraOutputs() {
    const Outputs* outputs = observations_.FindOutputs();
    if (outputs == nullptr || outputs->results.size() <= results_) return;
    OpResult& row = AddRow("return", "return", job_.function->location.line);
    row.verdict = Verdict::kDiverge;
    row.cause =
        Format("it gives {} results, and should give {}", outputs->results.size(), results_);
  }

  void FindUndecidedOutputs() {
    const std::vector<Standing> standings = StandingOfOutputs(nodes_, judgement_.ops);
    for (size_t i = 0; i < judgement_.outputs.size(); ++i) {
      const std::string& key = judgement_.outputs[i].value;
      const bool is_missing = standings[i] == Standing::kMissing;
      if (standings[i] == Standing::kUndecided) judgement_.undecided_outputs.push_back(key);
      if (is_missing) judgement_.missing_outputs.push_back(key);
    }
  }

  void AddUntouchedRun() {
    if (!observations_.untouched || !observations_.untouched->row) return;
    judgement_.ops.push_back(*observations_.untouched->row);
    for (const std::string& key : observations_.untouched->undecided_outputs) {
      if (std::ranges::count(judgement_.undecided_outputs, key) == 0)
        judgement_.undecided_outputs.push_back(key);
    }
  }

  const reference::Job& job_;
  const Observations& observations_;
  std::vector<Node> nodes_;
  size_t results_ = 0;
  std::map<size_t, std::string> left_out_;  // By site: why an output has no value.
  std::optional<size_t> ordered_;           // The last site that was put in order, and how.
  std::vector<int64_t> order_;
  Judgement judgement_;
};

}  // namespace

Verdict WorstOf(std::span<const OpResult> ops, bool outputs_are_decided) {
  for (const Verdict verdict : {Verdict::kCrash, Verdict::kDiverge, Verdict::kUnsupported}) {
    if (std::ranges::count(ops, verdict, &OpResult::verdict) > 0) return verdict;
  }
  const bool judged_any = std::ranges::any_of(ops, Passes, &OpResult::verdict);
  return outputs_are_decided && judged_any ? Verdict::kAgree : Verdict::kInconclusive;
}

std::optional<double> ResolutionOf(std::span<const OpResult> ops) {
  std::optional<double> coarsest;
  for (const OpResult& row : ops) {
    // An op that says nothing at all is no measure of the others.
    if (row.resolution && std::isfinite(*row.resolution))
      coarsest = std::max(coarsest, row.resolution);
  }
  return coarsest;
}

Judgement Judge(const reference::Job& job, const Observations& observations) {
  return LockStepJudge(job, observations).Run();
}

}  // namespace difftest::harness
