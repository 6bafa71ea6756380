// The part of Store that holds findings and their cases.

#include <algorithm>

#include "harness/results/store/columns.h"
#include "harness/results/store/store.h"
#include "ir/format.h"

namespace difftest::harness {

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
      {finding.cause, ToJson(finding.row), finding.ops, finding.elements, finding.shrunk_from,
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

void Store::Keep(int64_t campaign, Finding& finding,
                 const std::function<CampaignRecord()>& so_far) {
  database_.Transact("record the campaign", [&] {
    const std::vector<Json> signature = {finding.subject, Name(finding.side),
                                         finding.op,      Name(finding.kind),
                                         finding.dtype,   Json(finding.attributes)};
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
      const StoredFinding smaller = GetFinding(finding.id);
      std::tie(finding.cause, finding.row, finding.ops, finding.elements) =
          std::tie(smaller.cause, smaller.row, smaller.ops, smaller.elements);
      finding.files = CaseOf(finding.id);
    }
    PutCase(finding);
    NoteSighting(campaign, finding);
    if (so_far) Save(so_far());
  });
}

void Store::NoteSighting(int64_t campaign, const Finding& finding) {
  database_.Execute("INSERT OR REPLACE INTO sightings VALUES (?, ?, ?, ?)",
                    {campaign, finding.id, finding.count, finding.first_case});
}

void Store::KeepReduced(Finding& finding, int64_t run) {
  database_.Transact("record the case", [&] {
    PutCase(finding);
    database_.Execute("UPDATE findings SET reduced_from = ? WHERE id = ?", {run, finding.id});
  });
}

StoredFinding Store::GetFinding(int64_t id) {
  Columns columns = FindingColumns();
  columns.insert(columns.end(), {Column{"model"}, Column{"reduced_from"}});
  Json fields = RowOf({Id::Kind::kFinding, id}, columns);
  if (!fields["ops"].is_null()) fields["case"] = FolderOf(id, Text(fields["op"])).string();
  fields["run"] = database_.Row(
      "SELECT run FROM ops JOIN runs ON id = run WHERE finding = ? AND model = ? "
      "ORDER BY time DESC, run DESC LIMIT 1",
      {id, fields["model"]})["run"];
  fields["history"] = database_.Query(
      "SELECT time, git_commit, run, campaign, count FROM finding_history WHERE finding = ? "
      "ORDER BY time, run, campaign",
      {id});
  return FromJson<StoredFinding>(fields);
}

bool StoredFinding::has_current_case() const {
  if (folder.empty()) return false;
  if (!run || reduced_from == run || !row || !row->detail) return true;
  return cause.starts_with(row->detail->diagnosis.explanation.value_or(Note()).text);
}

void ListFields(Fields& fields, Occurrence& occurrence) {
  fields("time", occurrence.time);
  fields.OrNull("git_commit", occurrence.git_commit);
  fields("run", occurrence.run);
  fields("campaign", occurrence.campaign);
  fields("count", occurrence.count);
}

void ListFields(Fields& fields, StoredFinding& finding) {
  fields("id", finding.id);
  ListSignature(fields, finding);
  for (const auto& [name, size] : {std::pair("ops", &finding.ops), {"elements", &finding.elements}})
    fields.is_reading() || !finding.folder.empty() ? fields(name, *size)
                                                   : fields.Derived(name, Json());
  fields.OrNull("model", finding.model);
  fields("row", finding.row);
  fields("reduced_from", finding.reduced_from);
  fields.OrNull("case", finding.folder);
  fields("run", finding.run);
  fields("history", finding.history);
}

}  // namespace difftest::harness
