#include "harness/judge/judge.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/judge/compare.h"
#include "ir/format.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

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

void ApplyCaveats(const Caveats& caveats, SiteNode& node, Comparison& comparison) {
  if (!caveats.stand_in.empty())
    comparison = {.verdict = Verdict::kUnsupported, .cause = caveats.stand_in};
  // A change is charged to the first value that shows it.
  if (!caveats.change.empty() && !std::exchange(node.is_unsteady, true)) {
    const std::string rest =
        Fails(comparison.verdict) ? comparison.cause : "it stays within its bound";
    comparison.verdict = Verdict::kDiverge;
    comparison.cause = Format("{}; {}", caveats.change, rest);
  }
  if (Fails(comparison.verdict) && !caveats.remark.empty())
    comparison.cause += "; " + caveats.remark;
}

}  // namespace

Judge::Judge(reference::Profile profile, std::string function, int line)
    : reference_(std::move(profile)), function_(std::move(function)), line_(line) {}

std::vector<Judge::Site> Judge::Apply(const std::string& key, const std::string& op,
                                      const std::vector<reference::CallArgument>& arguments) {
  std::vector<Site> sites = reference_.Apply(op, arguments);
  for (Site& site : sites) {
    site.key = site.id == site.first_of_op ? key : Format("{}#{}", key, site.id - site.first_of_op);
    Add(site);
  }
  return sites;
}

void Judge::Return(const std::string& key, const reference::Handle& value,
                   const std::optional<Tensor>& observed) {
  Site site = reference_.Return(value, judgement_.outputs.size());
  site.key = key;
  Add(site);
  ObserveOutput(site, observed, false, {});
}

OpResult& Judge::AddRow(const std::string& value, const std::string& op, int line) {
  OpResult& row = judgement_.ops.emplace_back();
  row.function = function_;
  row.value = value;
  row.op = op;
  row.line = line;
  return row;
}

void Judge::Add(const Site& site) {
  const auto is_unsteady = [&](size_t source) { return nodes_[source].is_unsteady; };
  SiteNode node = {.op = site.op,
                   .sources = site.sources,
                   .is_output = site.is_output(),
                   .is_unsteady = std::ranges::any_of(site.sources, is_unsteady)};
  if (site.kind == Site::Kind::kComputed || site.kind == Site::Kind::kView) {
    node.row = judgement_.ops.size();
    OpResult& row = AddRow(site.key, site.op, site.line);
    row.is_view = site.kind == Site::Kind::kView;
    row.cause = "no observed value depends on it";
  }
  nodes_.push_back(std::move(node));
}

void Judge::Observe(const Site& site, const Tensor& observed, const Caveats& caveats) {
  Record(site, observed, reference_.Expect(site), caveats);
  reference_.Adopt(site, observed);
}

void Judge::ObserveOutput(const Site& site, std::optional<Tensor> observed, bool was_shown,
                          const Caveats& caveats) {
  // It would only repeat what stands in for the value that was left out.
  const auto is_left_out = [&](size_t member) { return left_out_.contains(member); };
  if (!left_out_.empty() && std::ranges::any_of(RegionBehind(nodes_, site.id), is_left_out))
    observed.reset();
  nodes_[site.id].is_observed = !observed && was_shown;

  const reference::Expectation expected = reference_.Expect(site);
  judgement_.outputs.emplace_back(function_, site.key, expected.native.dtype(),
                                  expected.native.shape());
  const bool is_known =
      observed || was_shown || expected.oracle.data<void>() == expected.native.data<void>();
  Outputs& unseen = judgement_.unseen;
  (site.kind == Site::Kind::kResult ? unseen.results.emplace_back()
                                    : unseen.mutated_inputs[site.index]) =
      is_known ? Tensor() : expected.oracle;
  if (!observed) return;
  Record(site, *observed, expected, caveats);
  reference_.Adopt(site, *observed);
}

Judgement Judge::Finish() {
  for (const auto& [site, cause] : left_out_) {
    const std::optional<size_t> index = nodes_[site].row;
    OpResult& row = index ? judgement_.ops[*index] : AddRow("return", "return", line_);
    static_cast<Comparison&>(row) = {.verdict = Verdict::kUnsupported, .cause = cause};
  }
  const std::vector<Standing> standings = StandingOfOutputs(nodes_, judgement_.ops);
  for (size_t i = 0; i < judgement_.outputs.size(); ++i) {
    const std::string& key = judgement_.outputs[i].value;
    const bool is_missing = standings[i] == Standing::kMissing;
    if (standings[i] == Standing::kUndecided) judgement_.undecided_outputs.push_back(key);
    if (is_missing) judgement_.missing_outputs.push_back(key);
  }
  return std::move(judgement_);
}

// The indices of an unsorted top k have to come in the order of its values, just before them.
Tensor Judge::InOrder(const Site& site, const Tensor& observed, reference::Expectation& expected) {
  if (!expected.unordered_axis || Describe(observed) != Describe(expected.native)) return observed;
  const size_t axis = *expected.unordered_axis;
  expected.unordered_axis.reset();
  const bool follows_values = site.id > site.first_of_op && ordered_ == site.id - 1;
  if (!follows_values) order_ = OrderOf(expected.oracle, observed, axis);
  ordered_ = site.id;
  return Arranged(observed, order_);
}

// What is seen through casts and copies is the value of the op behind them.
size_t Judge::OwnerOf(size_t site) const {
  size_t owner = site;
  while (!nodes_[owner].row && nodes_[owner].sources.size() == 1 &&
         !nodes_[nodes_[owner].sources[0]].is_observed)
    owner = nodes_[owner].sources[0];
  return nodes_[owner].row ? owner : site;
}

void Judge::Record(const Site& site, const Tensor& observed, reference::Expectation expected,
                   const Caveats& caveats) {
  const Tensor judged = InOrder(site, observed, expected);
  const size_t owner = OwnerOf(site.id);
  nodes_[site.id].is_observed = nodes_[owner].is_observed = true;
  const std::vector<size_t> region = RegionBehind(nodes_, owner);
  const auto is_product = [&](size_t member) {
    return HasTrait(nodes_[member].op, reference::Trait::kProduct);
  };
  const auto products = std::ranges::count_if(region, is_product) + (is_product(owner) ? 1 : 0);
  const auto [tolerance, judged_by] = WithUsersTolerance(expected, owner, region);
  Comparison comparison =
      Compare(judged, judged_by, products > 1 ? kResolutionOfLongRegion : kResolutionOfShortRegion);
  const bool is_wrong = comparison.verdict == Verdict::kDiverge;
  ApplyCaveats(caveats, nodes_[site.id], comparison);

  if (comparison.verdict == Verdict::kInconclusive)
    std::ranges::move(ValuesThatSplit(region, nodes_, judgement_.ops),
                      std::back_inserter(judgement_.wanted));
  if ((site.is_output() || products > 0) && IsDead(expected.native) &&
      std::ranges::count(judgement_.dead_values, site.key) == 0)
    judgement_.dead_values.push_back(site.key);

  if (!nodes_[owner].row) AddRowIfNews(site, owner, comparison, !region.empty());
  std::string key = site.key;
  if (const std::optional<size_t> index = nodes_[owner].row) {
    OpResult& row = judgement_.ops[*index];
    static_cast<Comparison&>(row) = comparison;
    row.type = Describe(judged);
    key = row.value;
    if (tolerance != nullptr) row.tolerance = tolerance->reason;
    if (is_wrong && row.verdict == Verdict::kDiverge)
      Keep(*index, judged,
           row.evidence == Evidence::kWeak ? WithEnsembleBound(judged_by) : judged_by);
  }
  for (const size_t member : region) JudgeMember(nodes_[member], comparison, key);
}

// An output that only repeats what its op was judged on gets a row only if it is wrong.
void Judge::AddRowIfNews(const Site& site, size_t owner, const Comparison& comparison,
                         bool has_region) {
  const bool is_news = Fails(comparison.verdict) || (!Passes(comparison.verdict) && has_region);
  if (!is_news && !(site.is_output() && site.sources.empty())) return;
  nodes_[owner].row = judgement_.ops.size();
  if (site.is_output()) {
    AddRow(site.key, site.kind == Site::Kind::kResult ? "return" : "mutated input", line_);
  } else {
    AddRow(site.key, site.op, site.line);
  }
}

void Judge::Keep(size_t row, const Tensor& observed, reference::Expectation expected) {
  if (judgement_.mismatches.size() == kMostMismatches) return;
  // These hold on to the op's operands.
  expected.replay = nullptr;
  expected.rerun = nullptr;
  judgement_.mismatches.push_back({row, observed, std::move(expected)});
}

// A rule replaces the bound of an op that is judged alone. In a region, the reference has carried
// each op's on from where it applies.
std::pair<const reference::Tolerance*, reference::Expectation> Judge::WithUsersTolerance(
    const reference::Expectation& expected, size_t owner, std::vector<size_t> members) const {
  if (reference_.profile().tolerances.empty()) return {nullptr, expected};
  members.insert(members.begin(), owner);
  std::erase_if(members, [&](size_t member) {
    const std::optional<size_t> row = nodes_[member].row;
    return !row || judgement_.ops[*row].is_view;
  });
  for (const size_t member : members) {
    const reference::Tolerance* tolerance = reference_.profile().ToleranceFor(nodes_[member].op);
    if (tolerance == nullptr) continue;
    const bool is_alone = members.size() == 1;
    return {tolerance, is_alone || member == owner ? WithTolerance(expected, *tolerance, !is_alone)
                                                   : expected};
  }
  return {nullptr, expected};
}

// An op can be in several regions. A divergence of any outweighs the others' agreement.
void Judge::JudgeMember(SiteNode& member, const Comparison& comparison, const std::string& key) {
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

}  // namespace difftest::harness
