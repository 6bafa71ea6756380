// The part of Store that holds campaigns, findings and their cases.

#include <algorithm>

#include "harness/store/store.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

// Those that are known when it begins.
Columns CampaignColumns() {
  return {{"id"},        {"subject"},          {"subject_version"},  {"seed"},
          {"models"},    {"profile"},          {"tolerances"},       {"command"},
          {"time"},      {"difftest_version"}, {"libtorch_version"}, {"cpu"},
          {"git_commit"}};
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
      "UPDATE findings SET cause = iif(model = '', ?, cause), row = ?, ops = ?, elements = ? "
      "WHERE id = ? RETURNING op",
      {finding.cause, TextOrNull(finding.row), finding.ops, finding.elements, finding.id});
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

int64_t Store::Begin(const Json& campaign) {
  int64_t id = 0;
  database_.Transact("record the campaign", [&] {
    id = database_.Insert("campaigns", CampaignColumns(), Json::array({campaign}));
  });
  return id;
}

void Store::Keep(int64_t campaign, Finding& finding) {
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
    if (!alike.is_null() && std::pair<int64_t, int64_t>(stored["ops"], stored["elements"]) <
                                std::pair(finding.ops, finding.elements)) {
      finding.cause = Text(stored["cause"]);
      finding.row = Text(stored["row"]);
      finding.ops = stored["ops"];
      finding.elements = stored["elements"];
      finding.files = CaseOf(finding.id);
    }
    PutCase(finding);
    NoteSighting(database_, campaign, finding.id, finding.count, finding.first_case);
  });
}

void Store::KeepReduced(Finding& finding, int64_t run) {
  database_.Transact("record the case", [&] {
    PutCase(finding);
    database_.Execute("UPDATE findings SET reduced_from = ? WHERE id = ?", {run, finding.id});
  });
}

void Store::End(const Json& campaign) {
  database_.Transact("record the campaign", [&] {
    database_.Execute(
        "UPDATE campaigns SET verdict = ?, cases = ?, seconds = ?, counts = ?, coverage = ?, ops = "
        "? "
        "WHERE id = ?",
        {campaign["verdict"], campaign["cases"], campaign["seconds"], campaign["counts"],
         campaign["coverage"], campaign["ops"], campaign["id"]});
    for (const Json& finding : campaign["findings"])
      NoteSighting(database_, campaign["id"], finding["id"], finding["count"],
                   finding["first_case"]);
  });
}

Json Store::GetCampaign(int64_t id) {
  const Json row = database_.Row("SELECT * FROM campaigns WHERE id = ?", {id});
  if (row.is_null()) return {};
  Json campaign = {{"format", 1}};
  campaign.update(row);
  // One that was killed has none of these.
  for (const char* name : {"counts", "coverage"}) {
    if (row[name].is_null()) campaign[name] = Json::object();
  }
  if (row["ops"].is_null()) campaign["ops"] = Json::array();
  campaign["findings"] = database_.Query(
      "SELECT id, subject, side, op, kind, dtype, attributes, cause, count, first_case, ops, "
      "elements, row, NOT EXISTS (SELECT 1 FROM sightings WHERE finding = id AND campaign < ?1) AS "
      "new "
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
  finding["model"] = TextOrNull(Text(finding["model"]));
  finding["case"] =
      finding["ops"].is_null() ? Json() : Json(FolderOf(id, Text(finding["op"])).string());
  finding["run"] = database_.Row(
      "SELECT max(run) AS run FROM ops JOIN runs ON id = run WHERE finding = ? AND model = ?",
      {id, finding["model"]})["run"];
  finding["history"] = database_.Query(
      "SELECT time, git_commit, run, campaign, count FROM finding_history WHERE finding = ? "
      "ORDER BY time, run, campaign",
      {id});
  return finding;
}

}  // namespace difftest::harness
