#include "harness/triage/page.h"

#include <map>
#include <set>

#include "harness/gate/gate.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

class PageWriter {
 public:
  PageWriter(Store& store, const Hints& hints) : store_(&store), hints_(&hints) {}

  Json Write(Id id) {
    Json record = store_->Get(id);
    if (id.kind == Id::Kind::kFinding) {
      if (record["history"].empty())
        throw InputError(Format("all runs of finding {} were pruned", id.number));
      const Json& last = record["history"].back();
      return Write(last["run"].is_null() ? Id{Id::Kind::kCampaign, last["campaign"]}
                                         : Id{Id::Kind::kRun, last["run"]});
    }
    Json checks = id.kind == Id::Kind::kGate ? record["checks"] : ChecksOf(record);
    for (Json& check : checks) Complete(check, id.kind == Id::Kind::kGate);
    record.erase("checks");
    record.erase("ops");
    record.erase("findings");
    return {
        {"kind", id.noun()},
        {"record", record},
        {"subject", SubjectOf(record)},
        {"repeat",
         hints_->Repeat(id.kind == Id::Kind::kCampaign ? "fuzz" : std::string(id.noun()), record)},
        {"checks", checks},
        {"runs", runs_},
        {"campaigns", campaigns_},
        {"history", store_->History()},
        {"findings", Findings()}};
  }

 private:
  // A gate's page leaves out the ops of the cases that pass.
  void Complete(Json& check, bool is_gate) {
    const bool is_dull = is_gate && check["kind"] == "case" && check["status"] == "pass";
    check["view"] = nullptr;
    if (!check["run"].is_null() && !is_dull) {
      check["view"] = "run-" + Text(check["run"]);
      if (shown_.insert(check["view"]).second) AddRun(check["run"]);
    }
    if (!check["campaign"].is_null()) {
      check["view"] = "campaign-" + Text(check["campaign"]);
      if (shown_.insert(check["view"]).second) AddCampaign(check["campaign"]);
    }
    const std::optional<Hint> hint = HintFor(check, *store_, *hints_);
    check["next"] = hint ? Json{{"purpose", hint->purpose}, {"command", hint->command}} : Json();
  }

  void AddRun(int64_t id) {
    Json run = store_->Get({Id::Kind::kRun, id});
    run["subject_title"] = SubjectOf(run);
    run["replay"] = hints_->Repeat("run", run);
    std::map<Json, Json> next;
    for (Json& row : run["ops"]) {
      if (row["finding"].is_null()) continue;
      if (!next.contains(row["finding"])) next[row["finding"]] = NextOf(row["finding"]);
      row["next"] = next[row["finding"]];
    }
    runs_.push_back(std::move(run));
  }

  void AddCampaign(int64_t id) {
    Json campaign = store_->Get({Id::Kind::kCampaign, id});
    campaign["subject_title"] = SubjectOf(campaign);
    campaign["replay"] = hints_->Repeat("fuzz", campaign);
    for (Json& finding : campaign["findings"]) {
      finding["title"] = TitleOf(finding);
      finding["program"] = ProgramText(store_->CaseOf(finding["id"]));
      finding["replay"] = hints_->Command({"replay", Text(finding["id"])});
      finding["next"] = NextOf(finding["id"]);
    }
    campaigns_.push_back(std::move(campaign));
  }

  Json NextOf(int64_t finding) const {
    const Hint hint = hints_->ForFinding(store_->Get({Id::Kind::kFinding, finding}));
    return {{"purpose", hint.purpose}, {"command", hint.command}};
  }

  Json Findings() const {
    constexpr int64_t kMost = 50;
    Json findings = store_->List(Id::Kind::kFinding, {.limit = kMost});
    for (Json& finding : findings) {
      finding["title"] = TitleOf(finding);
      const Json history = store_->Get({Id::Kind::kFinding, finding["id"]})["history"];
      finding["first_commit"] = history.empty() ? Json() : history[0]["git_commit"];
    }
    return findings;
  }

  Store* store_;
  const Hints* hints_;
  std::set<Json> shown_;
  Json runs_ = Json::array();
  Json campaigns_ = Json::array();
};

}  // namespace

Json PageOf(Store& store, Id id, const Hints& hints) { return PageWriter(store, hints).Write(id); }

}  // namespace difftest::harness
