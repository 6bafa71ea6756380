// The part of Store that holds campaigns, findings and their cases.

#include <algorithm>
#include <map>

#include "harness/campaign/record.h"
#include "harness/store/store.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

// Those that are known when it begins.
Columns CampaignColumns() {
  return {{"id"},
          {"subject"},
          {"subject_version"},
          {"seed"},
          {"models"},
          {"profile"},
          {"tolerances"},
          {"command"},
          {"time"},
          {"difftest_version"},
          {"libtorch_version"},
          {"cpu"},
          {"git_commit"},
          {"shard"},
          {"shards"}};
}

bool HasEnded(const Json& campaign) {
  return !campaign["verdict"].is_null() && campaign["interrupted"] == false;
}

void NoteSighting(Database& database, const Json& campaign, const Json& finding, const Json& count,
                  const Json& first_case) {
  database.Execute("INSERT OR REPLACE INTO sightings VALUES (?, ?, ?, ?)",
                   {campaign, finding, count, first_case});
}

}  // namespace

// Named after the store, since stores in one folder number their findings alike.
std::filesystem::path Store::FolderOf(int64_t finding, const std::string& op) const {
  const std::string& path = database_.path();
  std::string name = Format("{}-{}", finding, op);
  // A store is data too: a name in it must not lead out of the folder.
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == ' '; }, '-');
  return std::filesystem::path(
             path.substr(0, path.ends_with(".sqlite") ? path.rfind('.') : path.size()) + ".cases") /
         name;
}

void Store::PutCase(Finding& finding) {
  const Json stored = database_.Row(
      "UPDATE findings SET cause = iif(model = '', ?, cause), row = ?, ops = ?, elements = ?, "
      "shrunk_from = ? WHERE id = ? RETURNING op",
      {finding.cause, TextOrNull(finding.row), finding.ops, finding.elements, finding.shrunk_from,
       finding.id});
  database_.Execute("DELETE FROM case_files WHERE finding = ?", {finding.id});
  for (const auto& [name, contents] : finding.files) {
    database_.Execute("INSERT INTO case_files VALUES (?, ?, ?)",
                      {finding.id, name, Json::binary({contents.begin(), contents.end()})});
  }
  finding.folder = FolderOf(finding.id, Text(stored.at("op")));
  WriteCaseFolder(finding.folder, finding.files);
}

CaseFiles Store::CaseOf(int64_t finding) {
  CaseFiles files;
  for (const Json& file :
       database_.Query("SELECT name, contents FROM case_files WHERE finding = ?", {finding}))
    files[std::filesystem::path(Text(file["name"])).filename()] = Text(file["contents"]);
  return files;
}

std::filesystem::path Store::RestoreCase(int64_t finding) {
  const std::filesystem::path folder = FolderOf(
      finding, Text(database_.Row("SELECT op FROM findings WHERE id = ?", {finding})["op"]));
  // The folder may be left from another store of the same name.
  if (const CaseFiles files = CaseOf(finding); ReadCaseFiles(folder) != files)
    WriteCaseFolder(folder, files);
  return folder;
}

int64_t Store::Begin(const Json& campaign, const Identity& identity) {
  Json begun = campaign;
  database_.Transact("record the campaign", [&] {
    begun["id"] = database_.Insert("campaigns", CampaignColumns(), Json::array({campaign}));
    database_.Execute("UPDATE campaigns SET plan = ?, files = ?, process = ? WHERE id = ?",
                      {TextOrNull(identity.plan), identity.files, ThisProcess(), begun["id"]});
    Save(begun);
  });
  return begun["id"];
}

Json Store::Resume(const Json& campaign, const Identity& identity) {
  Json earlier;
  database_.Transact("record the campaign", [&] {
    const Json latest = database_.Row(
        "SELECT id, verdict, interrupted, files, process FROM campaigns "
        "WHERE plan = ? AND shard = ? ORDER BY time DESC, id DESC",
        {identity.plan, campaign["shard"]});
    if (latest.is_null() || HasEnded(latest) || latest["files"] != identity.files ||
        IsRunning(Text(latest["process"])))
      return;
    database_.Execute("UPDATE campaigns SET process = ? WHERE id = ?",
                      {ThisProcess(), latest["id"]});
    earlier = GetShard(latest["id"]);
  });
  return earlier;
}

void Store::Keep(int64_t campaign, Finding& finding, const std::function<Json()>& so_far) {
  database_.Transact("record the campaign", [&] {
    const std::vector<Json> signature = {finding.subject, finding.side,  finding.op,
                                         finding.kind,    finding.dtype, Json(finding.attributes)};
    Json stored = database_.Row(
        "SELECT * FROM findings WHERE (subject, side, op, kind, dtype, attributes, model) = "
        "(?, ?, ?, ?, ?, ?, '')",
        signature);
    finding.is_new |= stored.is_null();
    if (stored.is_null()) {
      stored = database_.Row(
          "INSERT INTO findings (subject, side, op, kind, dtype, attributes, cause) "
          "VALUES (?, ?, ?, ?, ?, ?, '') RETURNING *",
          signature);
    }
    finding.id = stored["id"];
    // A case from another commit or profile may no longer fail, however small it is.
    const Json alike = database_.Row(
        "SELECT 1 FROM sightings, campaigns AS earlier, campaigns AS this WHERE finding = ? "
        "AND this.id = ? AND earlier.id = campaign AND (earlier.git_commit, earlier.profile, "
        "earlier.tolerances) IS (this.git_commit, this.profile, this.tolerances)",
        {finding.id, campaign});
    if (!alike.is_null() && Json{stored["ops"], stored["elements"], stored["shrunk_from"]} <
                                Json{finding.ops, finding.elements, finding.shrunk_from}) {
      finding.shrunk_from =
          stored["shrunk_from"].is_null() ? 0 : stored["shrunk_from"].get<int64_t>();
      finding.cause = Text(stored["cause"]);
      finding.row = Text(stored["row"]);
      finding.ops = stored["ops"];
      finding.elements = stored["elements"];
      finding.files = CaseOf(finding.id);
    }
    PutCase(finding);
    NoteSighting(database_, campaign, finding.id, finding.count, finding.first_case);
    if (so_far) Save(so_far());
  });
}

void Store::KeepReduced(Finding& finding, int64_t run) {
  database_.Transact("record the case", [&] {
    PutCase(finding);
    database_.Execute("UPDATE findings SET reduced_from = ? WHERE id = ?", {run, finding.id});
  });
}

void Store::Save(const Json& campaign) {
  database_.Transact("record the campaign", [&] {
    database_.Execute(
        "UPDATE campaigns SET verdict = NULL, cases = ?, seconds = ?, counts = ?, kinds = ?, "
        "invalid = ?, coverage = ?, ops = ?, interrupted = ? WHERE id = ?",
        {campaign["cases"], campaign["seconds"], campaign["counts"], campaign["kinds"],
         campaign["invalid"], campaign["coverage"], campaign["ops"], campaign["interrupted"],
         campaign["id"]});
    for (const Json& finding : campaign["findings"])
      NoteSighting(database_, campaign["id"], finding["id"], finding["count"],
                   finding["first_case"]);
  });
}

void Store::End(const Json& campaign) {
  database_.Transact("record the campaign", [&] {
    Save(campaign);
    database_.Execute("UPDATE campaigns SET verdict = ?, process = NULL WHERE id = ?",
                      {campaign["verdict"], campaign["id"]});
  });
}

Json Store::AttemptsLike(int64_t campaign) {
  Json rows = database_.Query(
      "SELECT id, shard, cases, verdict, interrupted, files, counts FROM campaigns "
      "WHERE plan = (SELECT plan FROM campaigns WHERE id = ?) ORDER BY time DESC, id DESC",
      {campaign});
  // Stamps of files differ among machines, so only a shard that ran again shows a change.
  std::map<Json, const Json*> latest;     // By shard.
  std::map<Json, const Json*> successor;  // By files: an attempt on those that replaced them.
  for (const Json& row : rows) {
    const Json* again = latest.try_emplace(row["shard"], &row).first->second;
    if ((*again)["files"] != row["files"]) successor.try_emplace(row["files"], again);
  }
  for (Json& row : rows) {
    const auto found = successor.find(row["files"]);
    row["is_stale"] = found != successor.end() && found->second < &row;
  }
  std::ranges::stable_sort(rows.get_ref<Json::array_t&>(), {}, [](const Json& row) {
    return std::tuple(row["is_stale"] == true, !HasFailed(row), !HasEnded(row));
  });
  return rows;
}

Json Store::GetCampaign(int64_t id) {
  Json campaign = GetShard(id);
  if (campaign.is_null() || campaign["shards"] == 1) return campaign;
  Json::array_t rows = AttemptsLike(id);
  const auto asked = std::ranges::find_if(rows, [&](const Json& row) { return row["id"] == id; });
  if (asked == rows.end()) return campaign;
  std::rotate(rows.begin(), asked, asked + 1);
  std::erase_if(rows, [is_stale = rows[0]["is_stale"]](const Json& row) {
    return row["is_stale"] != is_stale;
  });
  std::ranges::stable_sort(rows, {}, [](const Json& row) { return row["shard"].get<int64_t>(); });
  Json parts = Json::array();
  for (const Json& row : rows) {
    if (!parts.empty() && parts.back()["shard"] == row["shard"]) continue;
    parts.push_back({{"shard", row["shard"]},
                     {"id", row["id"]},
                     {"cases", row["cases"]},
                     {"ended", HasEnded(row)}});
    if (row["id"] != id) campaign = Joined(std::move(campaign), GetShard(row["id"]));
  }
  if (parts.size() > 1) {
    auto& words = campaign["command"].get_ref<Json::array_t&>();
    if (const auto option = std::ranges::find(words, Json("--shard")); words.end() - option > 1)
      words.erase(option, option + 2);
    campaign.update({{"shard", nullptr}, {"interrupted", false}});
    Conclude(campaign);
    // What has failed has failed, but agreement takes every case.
    const bool have_ended =
        std::ranges::all_of(parts, [](const Json& x) { return x["ended"] == true; });
    if (!IsFailure(campaign["verdict"]) && (!have_ended || parts.size() != campaign["shards"]))
      campaign["verdict"] = nullptr;
  }
  campaign["parts"] = parts;
  return campaign;
}

Json Store::GetShard(int64_t id) {
  Json row = database_.Row("SELECT * FROM campaigns WHERE id = ?", {id});
  if (row.is_null()) return {};
  for (const char* own : {"uid", "plan", "files", "process"}) row.erase(own);
  Json campaign = {{"format", 1}};
  campaign.update(row);
  // One that an older version began and did not end has none of these.
  for (const char* name : {"counts", "coverage"}) {
    if (row[name].is_null()) campaign[name] = Json::object();
  }
  if (row["ops"].is_null()) campaign["ops"] = Json::array();
  NoteGaps(campaign);
  campaign["findings"] = database_.Query(
      "SELECT id, subject, side, op, kind, dtype, attributes, cause, count, first_case, ops, "
      "elements, row, "
      "NOT EXISTS (SELECT 1 FROM sightings WHERE finding = id AND campaign < ?1) AS new "
      "FROM sightings JOIN findings ON id = finding WHERE campaign = ?1 ORDER BY first_case",
      {id});
  for (Json& finding : campaign["findings"]) {
    finding["new"] = finding["new"] == 1;
    finding["case"] = FolderOf(finding["id"], Text(finding["op"])).string();
  }
  return campaign;
}

Json Store::GetFinding(int64_t id) {
  Json finding = database_.Row("SELECT * FROM findings WHERE id = ?", {id});
  if (finding.is_null()) return {};
  finding.erase("shrunk_from");
  finding["model"] = TextOrNull(Text(finding["model"]));
  finding["case"] =
      finding["ops"].is_null() ? Json() : Json(FolderOf(id, Text(finding["op"])).string());
  finding["run"] = database_.Row(
      "SELECT run FROM ops JOIN runs ON id = run WHERE finding = ? AND model = ? "
      "ORDER BY time DESC, run DESC LIMIT 1",
      {id, finding["model"]})["run"];
  finding["history"] = database_.Query(
      "SELECT time, git_commit, run, campaign, count FROM finding_history WHERE finding = ? "
      "ORDER BY time, run, campaign",
      {id});
  return finding;
}

}  // namespace difftest::harness
