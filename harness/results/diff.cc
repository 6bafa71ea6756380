#include "harness/results/diff.h"

#include <algorithm>
#include <map>
#include <set>

#include "harness/runs/environment.h"
#include "ir/error.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// An error has grown if it is this many times as large, and takes at least this share of its bound.
constexpr double kGrowth = 2;
constexpr double kNearTheBound = 0.5;

struct Results {
  std::string name;
  std::vector<RunRecord> runs = {};
  std::vector<CampaignRecord> campaigns = {};
};

// What makes two runs the same trial, but for the subject.
std::string TrialOf(const RunRecord& run) {
  return Compact({run.model, ToJson(run.dtype), ToJson(run.inputs)});
}

Results OfCommit(Store& store, const std::string& text) {
  constexpr size_t kShortestHash = 4;
  Json commits = text.size() >= kShortestHash ? store.Commits({.commit = text}) : Json::array();
  const std::string resolved = commits.empty() ? GitCommit(text) : "";
  if (!resolved.empty()) commits = store.Commits({.commit = resolved});
  if (commits.size() > 1) throw InputError(Format("several commits start with '{}'", text));
  if (commits.empty()) {
    throw InputError(Format("{}; `difftest list commits` shows those that have results",
                            resolved.empty()
                                ? Format("'{}' is no run, campaign, gate or commit", text)
                                : Format("the store has nothing from {}", text)));
  }
  const Filter filter = {.commit = Text(commits[0]["git_commit"])};
  Results results = {"commit " + filter.commit.substr(0, 10)};
  std::set<std::string> seen;  // The latest of each trial stands for the commit.
  for (const Json& run : store.List(Id::Kind::kRun, filter)) {
    if (seen.insert(Compact({run["model"], run["dtype"], run["shapes"], run["subject"]})).second)
      results.runs.insert(results.runs.begin(), store.GetRun(run["id"]));
  }
  std::set<int64_t> joined;  // Shards of a campaign that is there already.
  for (const Json& row : store.List(Id::Kind::kCampaign, filter)) {
    const int64_t id = row["id"];
    if (joined.contains(id)) continue;
    for (const ShardRecord& part : results.campaigns.emplace_back(store.GetCampaign(id)).parts)
      joined.insert(part.id);
  }
  return results;
}

Results Load(Store& store, const std::string& text) {
  constexpr size_t kUsualHash = 7;
  std::optional<Id> id = Id::Parse(text);
  if (id && text.find(':') == std::string::npos)
    id = text.size() < kUsualHash ? std::optional(Id{Id::Kind::kRun, id->number}) : std::nullopt;
  if (!id) return OfCommit(store, text);
  if (id->kind == Id::Kind::kFinding)
    throw InputError("findings cannot be compared; give runs, campaigns, gates or commits");
  Results results = {id->text()};
  if (id->kind == Id::Kind::kRun) results.runs = {store.GetRun(id->number)};
  if (id->kind == Id::Kind::kCampaign) results.campaigns = {store.GetCampaign(id->number)};
  if (id->kind != Id::Kind::kGate) return results;
  std::set<int64_t> seen;
  for (const Check& check : store.GetGate(id->number).checks) {
    if (check.run && seen.insert(*check.run).second)
      results.runs.push_back(store.GetRun(*check.run));
    if (check.campaign && results.campaigns.empty())
      results.campaigns.push_back(store.GetCampaign(*check.campaign));
  }
  return results;
}

// The same trial on the same subject; else on another, if that is the only one.
const RunRecord* Partner(const Results& among, const Results& beside, const RunRecord& run) {
  if (among.runs.size() == 1 && beside.runs.size() == 1) return among.runs.data();
  const std::string trial = TrialOf(run);
  std::vector<const RunRecord*> alike;
  for (const RunRecord& other : among.runs) {
    if (other.model != run.model || TrialOf(other) != trial) continue;
    if (other.subject == run.subject) return &other;
    alike.push_back(&other);
  }
  return alike.size() == 1 ? alike[0] : nullptr;
}

Change ChangeOf(const std::string& model, const OpResult* old, const OpResult& row) {
  const OpResult& failing = old != nullptr && !Fails(row.verdict) ? *old : row;
  Change change = {model,
                   row.function,
                   row.value,
                   row.op,
                   row.line,
                   {},
                   {row.verdict, row.ratio},
                   Passes(row.verdict) ? failing.cause : row.cause,
                   failing.finding};
  if (old != nullptr) change.before = {old->verdict, old->ratio};
  return change;
}

// The list that the row belongs in; null if nothing has changed that matters.
std::vector<Change>* ListFor(const OpResult* old, const OpResult& row, Difference& difference) {
  const bool failed = old != nullptr && Fails(old->verdict);
  if (Fails(row.verdict) && !failed) return &difference.added;
  if (old == nullptr) return nullptr;
  if (Passes(row.verdict) && (failed || old->verdict == Verdict::kUnsupported))
    return &difference.fixed;
  // A region's members only repeat the verdict of the value that closes it.
  if (!row.region.empty()) return nullptr;
  const bool has_grown =
      row.ratio > kNearTheBound && old->ratio && row.ratio > kGrowth * *old->ratio;
  const bool is_undecided = !Passes(row.verdict) && !Fails(row.verdict);
  return has_grown || (is_undecided && (Passes(old->verdict) || failed)) ? &difference.worse
                                                                         : nullptr;
}

void CompareRuns(const RunRecord* before, const RunRecord& after, Difference& difference) {
  std::map<std::tuple<std::string, std::string, std::string>, const OpResult*> old_rows;
  for (size_t i = 0; before != nullptr && i < before->ops.size(); ++i) {
    const OpResult& row = before->ops[i];
    old_rows[{row.function, row.value, row.op}] = &row;
  }
  for (const OpResult& row : after.ops) {
    const auto found = old_rows.extract({row.function, row.value, row.op});
    const OpResult* old = found.empty() ? nullptr : found.mapped();
    difference.compared += old != nullptr ? 1 : 0;
    if (std::vector<Change>* list = ListFor(old, row, difference))
      list->push_back(ChangeOf(after.model, old, row));
  }
  // A crash or an unsupported op is a function's only row, and is gone once the function runs.
  for (const auto& [name, old] : old_rows) {
    if (!Fails(old->verdict)) continue;
    if (after.verdict == Verdict::kAgree) {
      difference.fixed.emplace_back(ChangeOf(after.model, old, *old)).after = {Verdict::kAgree};
    } else {
      difference.not_compared.push_back(
          {after.model, Format("%{} failed, and is not judged now", old->value)});
    }
  }
}

// A fuzzer that does not find a bug shows that it is gone only if it tried the same case.
bool HasTried(const CampaignRecord& campaign, const CampaignRecord& finder, int64_t number) {
  const auto cases_of = [](const CampaignRecord& x) {
    return std::tuple(x.seed, x.models, x.ValuesOf("--op"), x.ValuesOf("--kind"));
  };
  if (cases_of(campaign) != cases_of(finder)) return false;
  if (campaign.parts.empty()) return campaign.cases > number;
  return std::ranges::any_of(campaign.parts, [&](const ShardRecord& part) {
    return part.shard == number % campaign.shards + 1 && part.cases > number / campaign.shards;
  });
}

void CompareCampaigns(const Results& before, const Results& after, Difference& difference) {
  const auto signature = [](Finding finding) {
    finding.subject.clear();
    return finding.Signature();
  };
  const auto note = [&](const Finding& finding, std::vector<Change>& list,
                        const std::string& doubt) {
    if (!doubt.empty())
      return difference.not_compared.push_back({Format("finding {}", finding.id), doubt});
    list.push_back({"", "", "", finding.op, 0, {}, {}, finding.cause, finding.id, finding.Title()});
  };
  std::set<std::string> earlier;
  std::set<std::string> later;
  for (const CampaignRecord& campaign : before.campaigns) {
    for (const Finding& finding : campaign.findings) earlier.insert(signature(finding));
  }
  for (const CampaignRecord& campaign : after.campaigns) {
    difference.compared += before.campaigns.empty() ? 0 : 1;
    for (const Finding& finding : campaign.findings) {
      if (later.insert(signature(finding)).second && !earlier.contains(signature(finding)))
        note(finding, difference.added,
             before.campaigns.empty() ? before.name + " has no campaign" : "");
    }
  }
  for (const CampaignRecord& finder : before.campaigns) {
    for (const Finding& finding : finder.findings) {
      if (!later.insert(signature(finding)).second) continue;
      const bool is_gone = std::ranges::any_of(after.campaigns, [&](const CampaignRecord& retrial) {
        return HasTried(retrial, finder, finding.first_case);
      });
      note(finding, difference.fixed,
           is_gone ? "" : after.name + " did not try the case that found it");
    }
  }
}

}  // namespace

Difference Diff(Store& store, const std::string& before, const std::string& after) {
  const Results old = Load(store, before);
  const Results now = Load(store, after);
  Difference difference = {old.name, now.name};
  for (const RunRecord& run : now.runs) CompareRuns(Partner(old, now, run), run, difference);
  for (const RunRecord& run : old.runs) {
    if (Partner(now, old, run) == nullptr)
      difference.not_compared.push_back({run.model, "it did not run in " + now.name});
  }
  CompareCampaigns(old, now, difference);
  return difference;
}

void ListFields(Fields& fields, Change& change) {
  fields.OrNull("model", change.model);
  fields("op", change.op);
  if (change.model.empty()) {
    fields("title", change.title);
  } else {
    fields("function", change.function);
    fields("value", change.value);
    fields("line", change.line);
    fields("before", change.before);
    fields("after", change.after);
  }
  fields.OrNull("cause", change.cause);
  fields("finding", change.finding);
}

void ListFields(Fields& fields, Difference& difference) {
  fields.Derived("format", 1);
  fields("before", difference.before);
  fields("after", difference.after);
  fields("compared", difference.compared);
  fields("new", difference.added);
  fields("fixed", difference.fixed);
  fields("worse", difference.worse);
  fields("not_compared", difference.not_compared);
}

}  // namespace difftest::harness
