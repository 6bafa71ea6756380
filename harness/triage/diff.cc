#include "harness/triage/diff.h"

#include <algorithm>
#include <map>
#include <set>

#include "harness/environment.h"
#include "harness/triage/hints.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

// An error has grown if it is this many times as large, and takes at least this share of its bound.
constexpr double kGrowth = 2;
constexpr double kNearTheBound = 0.5;

struct Results {
  std::string name;
  std::vector<Json> runs = {};
  std::vector<Json> campaigns = {};
};

// What makes two runs the same trial, but for the subject.
std::string TrialOf(const Json& run) {
  return Compact(
      {run["model"], run["dtype"], run.contains("inputs") ? run["inputs"] : run["shapes"]});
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
    if (seen.insert(TrialOf(run) + Text(run["subject"])).second)
      results.runs.insert(results.runs.begin(), store.Get({Id::Kind::kRun, run["id"]}));
  }
  std::set<Json> joined;  // Shards of a campaign that is there already.
  for (const Json& campaign : store.List(Id::Kind::kCampaign, filter)) {
    if (joined.contains(campaign["id"])) continue;
    results.campaigns.push_back(store.Get({Id::Kind::kCampaign, campaign["id"]}));
    for (const Json& part : results.campaigns.back().value("parts", Json::array()))
      joined.insert(part["id"]);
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
  const Json record = store.Get(*id);
  if (id->kind == Id::Kind::kRun) results.runs = {record};
  if (id->kind == Id::Kind::kCampaign) results.campaigns = {record};
  std::set<Json> seen;
  for (const Json& check : record.value("checks", Json::array())) {
    if (!check["run"].is_null() && seen.insert(check["run"]).second)
      results.runs.push_back(store.Get({Id::Kind::kRun, check["run"]}));
    if (!check["campaign"].is_null() && results.campaigns.empty())
      results.campaigns.push_back(store.Get({Id::Kind::kCampaign, check["campaign"]}));
  }
  return results;
}

bool Passes(const Json& row) {
  return row["verdict"] == "agree" || row["verdict"] == "reference_wrong";
}

// Such a row only repeats the verdict of the value that closes its region.
bool IsBystander(const Json& row) { return !row["region"].is_null() && !Passes(row); }

class Differ {
 public:
  Json Run(const Results& before, const Results& after) {
    for (const Json& run : after.runs) CompareRuns(Partner(before, after, run), run);
    for (const Json& run : before.runs) {
      if (Partner(after, before, run) == nullptr)
        Skip(run["model"], "it did not run in " + after.name);
    }
    CompareCampaigns(before, after);
    Json diff = {
        {"format", 1}, {"before", before.name}, {"after", after.name}, {"compared", compared_}};
    diff.update(changes_);
    return diff;
  }

 private:
  // The same trial on the same subject; else on another, if that is the only one.
  static const Json* Partner(const Results& others, const Results& own, const Json& run) {
    if (others.runs.size() == 1 && own.runs.size() == 1) return others.runs.data();
    std::vector<const Json*> alike;
    for (const Json& other : others.runs) {
      if (TrialOf(other) != TrialOf(run)) continue;
      if (other["subject"] == run["subject"]) return &other;
      alike.push_back(&other);
    }
    return alike.size() == 1 ? alike[0] : nullptr;
  }

  void Skip(const Json& what, const std::string& why) {
    changes_["not_compared"].push_back({{"what", what}, {"why", why}});
  }

  void Add(const char* change, const Json& run, const Json* old, const Json& row) {
    const auto state = [](const Json& x) {
      return Json{{"verdict", x["verdict"]}, {"ratio", x["ratio"]}};
    };
    const Json& failing = old != nullptr && !IsFailure(row["verdict"]) ? *old : row;
    changes_[change].push_back({{"model", run["model"]},
                                {"function", row["function"]},
                                {"value", row["value"]},
                                {"op", row["op"]},
                                {"line", row["line"]},
                                {"before", old != nullptr ? state(*old) : Json()},
                                {"after", state(row)},
                                {"cause", Passes(row) ? failing["cause"] : row["cause"]},
                                {"finding", failing["finding"]}});
  }

  void CompareRuns(const Json* before, const Json& after) {
    std::map<std::string, const Json*> old_rows;
    const auto key = [](const Json& row) {
      return Compact({row["function"], row["value"], row["op"]});
    };
    if (before != nullptr) {
      for (const Json& row : (*before)["ops"]) old_rows[key(row)] = &row;
    }
    for (const Json& row : after["ops"]) {
      const auto found = old_rows.extract(key(row));
      const Json* old = found.empty() ? nullptr : found.mapped();
      compared_ += old != nullptr ? 1 : 0;
      if (const char* change = ChangeOf(old, row)) Add(change, after, old, row);
    }
    // A crash or an unsupported op is a function's only row, and is gone once the function runs.
    for (const auto& [name, old] : old_rows) {
      if (!IsFailure((*old)["verdict"])) continue;
      if (after["verdict"] == "agree") {
        Json gone = *old;
        gone.update({{"verdict", "agree"}, {"ratio", nullptr}});
        Add("fixed", after, old, gone);
      } else {
        Skip(after["model"], Format("%{} failed, and is not judged now", Text((*old)["value"])));
      }
    }
  }

  static const char* ChangeOf(const Json* old, const Json& row) {
    const bool failed = old != nullptr && IsFailure((*old)["verdict"]);
    const bool has_grown = old != nullptr && row["region"].is_null() &&
                           NumberOf(row["ratio"]) > kNearTheBound &&
                           NumberOf(row["ratio"]) > kGrowth * NumberOf((*old)["ratio"]);
    if (IsFailure(row["verdict"]) && !failed) return "new";
    if (Passes(row) && old != nullptr && (failed || (*old)["verdict"] == "unsupported"))
      return "fixed";
    const bool is_undecided = !Passes(row) && !IsFailure(row["verdict"]) && !IsBystander(row);
    const bool was_decided = old != nullptr && (Passes(*old) || failed);
    return has_grown || (is_undecided && was_decided) ? "worse" : nullptr;
  }

  // A fuzzer that does not find a bug shows that it is gone only if it tried the same cases.
  void CompareCampaigns(const Results& before, const Results& after) {
    const auto signature = [](const Json& x) {
      return Compact({x["side"], x["op"], x["kind"], x["dtype"], x["attributes"]});
    };
    const auto add = [&](const char* change, const Json& finding) {
      changes_[change].push_back({{"model", nullptr},
                                  {"op", finding["op"]},
                                  {"title", TitleOf(finding)},
                                  {"cause", finding["cause"]},
                                  {"finding", finding["id"]}});
    };
    std::set<std::string> earlier;
    std::set<std::string> later;
    for (const Json& campaign : before.campaigns) {
      for (const Json& finding : campaign["findings"]) earlier.insert(signature(finding));
    }
    for (const Json& campaign : after.campaigns) {
      compared_ += before.campaigns.empty() ? 0 : 1;
      for (const Json& finding : campaign["findings"]) {
        if (!later.insert(signature(finding)).second || earlier.contains(signature(finding)))
          continue;
        if (before.campaigns.empty()) {
          Skip(Format("finding {}", Text(finding["id"])), before.name + " has no campaign");
        } else {
          add("new", finding);
        }
      }
    }
    for (const Json& campaign : before.campaigns) {
      for (const Json& finding : campaign["findings"]) {
        if (!later.insert(signature(finding)).second) continue;
        const auto repeats_it = [&](const Json& other) {
          return CasesOf(other) == CasesOf(campaign) && HasTried(other, finding["first_case"]);
        };
        if (std::ranges::any_of(after.campaigns, repeats_it)) {
          add("fixed", finding);
        } else {
          Skip(Format("finding {}", Text(finding["id"])),
               after.name + " did not try the case that found it");
        }
      }
    }
  }

  static bool HasTried(const Json& campaign, int64_t number) {
    if (!campaign.contains("parts")) return campaign["cases"] > number;
    const int64_t shards = campaign["shards"];
    return std::ranges::any_of(campaign["parts"], [&](const Json& part) {
      return part["shard"] == number % shards + 1 && part["cases"] > number / shards;
    });
  }

  static Json CasesOf(const Json& campaign) {
    Json choice = {campaign["seed"], campaign["models"]};
    const Json& words = campaign["command"];
    for (size_t i = 0; i + 1 < words.size(); ++i) {
      if (words[i] == "--op" || words[i] == "--kind") choice.push_back(words[i + 1]);
    }
    return choice;
  }

  Json changes_ = {{"new", Json::array()},
                   {"fixed", Json::array()},
                   {"worse", Json::array()},
                   {"not_compared", Json::array()}};
  int64_t compared_ = 0;
};

}  // namespace

Json Diff(Store& store, const std::string& before, const std::string& after) {
  return Differ().Run(Load(store, before), Load(store, after));
}

}  // namespace difftest::harness
