// The part of Store that holds runs, and the gates that group them.

#include <set>

#include "harness/results/store/columns.h"
#include "harness/results/store/store.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// By table, which is named like the run's list.
std::map<std::string, Columns> RunLists() {
  return {{"frames", FrameColumns()}, {"precision", PrecisionColumns()}, {"ops", OpColumns()}};
}

void InsertList(Database& database, const std::string& table, Columns columns, Json rows,
                const char* owner, int64_t id) {
  columns.insert(columns.end(), {Column{owner}, Column{"position"}});
  for (int position = 0; Json& row : rows) {
    row[owner] = id;
    row["position"] = position++;
  }
  database.Insert(table, columns, rows);
}

}  // namespace

// A run of a finding's own case is one more occurrence of that finding.
int64_t Store::FindingFor(const RunRecord& run, const OpResult& row) {
  const Detail detail = row.detail.value_or(Detail{.op = row.op});
  const std::filesystem::path folder = std::filesystem::path(run.model).parent_path();
  const int64_t owner = std::strtoll(folder.filename().c_str(), nullptr, 10);
  const Json own = database_.Row(
      "SELECT op FROM findings WHERE id = ? AND kind = ? AND (subject = ? OR subject LIKE "
      "'dump:%')",
      {owner, Name(row.symptom), run.subject});
  std::error_code either_is_missing;
  if (!own.is_null() && equivalent(folder, FolderOf(owner, Text(own["op"])), either_is_missing))
    return owner;

  const std::vector<Json> signature = {run.subject, detail.op, Name(row.symptom), detail.dtype,
                                       run.model};
  const Json old = database_.Row(
      "SELECT id FROM findings WHERE (subject, op, kind, dtype, model) = (?, ?, ?, ?, ?)",
      signature);
  if (!old.is_null()) return old["id"];
  return database_.Row(
      "INSERT INTO findings (subject, op, kind, dtype, model, side, attributes, cause) "
      "VALUES (?, ?, ?, ?, ?, 'subject', '[]', '') RETURNING id",
      signature)["id"];
}

void Store::AddRun(RunRecord& run) {
  RunRecord added = run;
  database_.Transact("record the run", [&] {
    std::set<int64_t> seen;
    for (OpResult& row : added.ops) {
      if (!Fails(row.verdict)) continue;
      const int64_t finding = row.finding.emplace(FindingFor(added, row));
      if (seen.insert(finding).second)
        database_.Execute("UPDATE findings SET cause = ? WHERE id = ? AND model = ?",
                          {row.cause, finding, added.model});
    }
    Json fields = ToJson(added);
    Json lists;
    for (const auto& [table, columns] : RunLists()) lists[table] = std::move(fields[table]);
    const int64_t id =
        added.id.emplace(database_.Insert("runs", RunColumns(), Json::array({fields})));
    for (const auto& [table, columns] : RunLists())
      InsertList(database_, table, columns, std::move(lists[table]), "run", id);
    std::error_code ignored;
    database_.Execute(
        "UPDATE runs SET directory = ?, worst_ratio = (SELECT max(ratio) FROM ops WHERE run = id) "
        "WHERE id = ?",
        {std::filesystem::current_path(ignored).string(), id});
  });
  run = std::move(added);
}

RunRecord Store::GetRun(int64_t id) {
  Json fields = RowOf({Id::Kind::kRun, id}, RunColumns());
  for (const auto& [table, columns] : RunLists())
    fields[table] = database_.Select(columns, table + " WHERE run = ? ORDER BY position", {id});
  auto run = FromJson<RunRecord>(fields);
  for (int index = 0; Frame& frame : run.frames) frame.index = index++;
  return run;
}

std::filesystem::path Store::DirectoryOf(int64_t run) {
  return Text(database_.Row("SELECT directory FROM runs WHERE id = ?", {run})["directory"]);
}

void Store::AddGate(GateRecord& gate) {
  database_.Transact("record the gate", [&] {
    const int64_t id = database_.Insert("gates", GateColumns(), Json::array({ToJson(gate)}));
    InsertList(database_, "checks", CheckColumns(), ToJson(gate.checks), "gate", id);
    gate.id = id;
  });
}

GateRecord Store::GetGate(int64_t id) {
  Json fields = RowOf({Id::Kind::kGate, id}, GateColumns());
  fields["checks"] =
      database_.Select(CheckColumns(), "checks WHERE gate = ? ORDER BY position", {id});
  return FromJson<GateRecord>(fields);
}

}  // namespace difftest::harness
