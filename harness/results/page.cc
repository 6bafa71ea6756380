#include "harness/results/page.h"

#include <map>
#include <set>

#include "harness/base/text.h"
#include "harness/results/gate/gate.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

class PageWriter {
 public:
  PageWriter(Store& store, const Hints& hints) : store_(&store), hints_(&hints) {}

  Json Write(Id id) {
    if (id.kind == Id::Kind::kGate) {
      const GateRecord gate = store_->GetGate(id.number);
      return Page(
          id, ToJson(gate), SubjectTitle(gate.subject),
          gate.is_of_tests() ? ShellCommand(gate.command) : hints_->Repeat("gate", gate.command),
          gate.checks);
    }
    if (id.kind == Id::Kind::kRun) {
      const RunRecord run = store_->GetRun(id.number);
      return Page(id, ToJson(run), SubjectTitle(run.subject, run.subject_version),
                  hints_->Repeat("run", run.command), ChecksOf(run));
    }
    if (id.kind == Id::Kind::kCampaign) {
      const CampaignRecord campaign = store_->GetCampaign(id.number);
      return Page(id, ToJson(campaign), SubjectTitle(campaign.subject, campaign.subject_version),
                  hints_->Repeat("fuzz", campaign.command), ChecksOf(campaign));
    }
    const std::vector<Occurrence> history = store_->GetFinding(id.number).history;
    if (history.empty()) throw InputError(Format("all runs of finding {} were pruned", id.number));
    return Write(history.back().id());
  }

 private:
  Json Page(Id id, Json record, const std::string& subject, const std::string& repeat,
            const std::vector<Check>& checks) {
    Json list = Json::array();
    for (const Check& check : checks) list.push_back(Shown(check, id.kind == Id::Kind::kGate));
    for (const char* shown_apart : {"checks", "ops", "findings"}) record.erase(shown_apart);
    return {{"kind", id.noun()},       {"record", record},
            {"subject", subject},      {"repeat", repeat},
            {"checks", list},          {"runs", runs_},
            {"campaigns", campaigns_}, {"history", store_->History()},
            {"findings", Findings()}};
  }

  // A gate's page leaves out the ops of the cases that pass.
  Json Shown(const Check& check, bool is_gate) {
    const bool is_dull = is_gate && check.kind == "case" && check.status == Check::Status::kPass;
    std::string view;
    if (check.run && !is_dull) {
      view = Format("run-{}", *check.run);
      if (shown_.insert(view).second) AddRun(store_->GetRun(*check.run));
    }
    if (check.campaign) {
      view = Format("campaign-{}", *check.campaign);
      if (shown_.insert(view).second) AddCampaign(store_->GetCampaign(*check.campaign));
    }
    Json json = ToJson(check);
    json.update({{"view", TextOrNull(view)}, {"next", ToJson(hints_->ForCheck(check, *store_))}});
    return json;
  }

  void AddRun(const RunRecord& run) {
    Json& json = runs_.emplace_back(ToJson(run));
    json.update({{"subject_title", SubjectTitle(run.subject, run.subject_version)},
                 {"replay", hints_->Repeat("run", run.command)}});
    for (size_t i = 0; i < run.ops.size(); ++i) {
      if (const std::optional<int64_t> finding = run.ops[i].finding)
        json["ops"][i]["next"] = NextOf(*finding);
    }
  }

  void AddCampaign(const CampaignRecord& campaign) {
    Json& json = campaigns_.emplace_back(ToJson(campaign));
    json.update({{"subject_title", SubjectTitle(campaign.subject, campaign.subject_version)},
                 {"replay", hints_->Repeat("fuzz", campaign.command)}});
    for (size_t i = 0; const Finding& finding : campaign.findings) {
      json["findings"][i++].update(
          {{"title", finding.Title()},
           {"program", ProgramText(store_->CaseOf(finding.id))},
           {"replay", hints_->Command({"replay", std::to_string(finding.id)})},
           {"next", NextOf(finding.id)}});
    }
  }

  const Json& NextOf(int64_t finding) {
    if (!next_.contains(finding))
      next_[finding] = ToJson(hints_->ForFinding(store_->GetFinding(finding)));
    return next_.at(finding);
  }

  Json Findings() const {
    constexpr int64_t kMost = 50;
    Json findings = store_->List(Id::Kind::kFinding, {.limit = kMost});
    for (Json& finding : findings) {
      const StoredFinding stored = store_->GetFinding(finding["id"]);
      finding["title"] = stored.Title();
      finding["first_commit"] =
          TextOrNull(stored.history.empty() ? "" : stored.history[0].git_commit);
    }
    return findings;
  }

  Store* store_;
  const Hints* hints_;
  std::set<std::string> shown_;
  std::map<int64_t, Json> next_;  // By finding.
  Json runs_ = Json::array();
  Json campaigns_ = Json::array();
};

}  // namespace

Json PageOf(Store& store, Id id, const Hints& hints) { return PageWriter(store, hints).Write(id); }

}  // namespace difftest::harness
