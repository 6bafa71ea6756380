// The part of Store that holds runs, and the gates that group them.

#include <algorithm>
#include <cstdlib>
#include <set>

#include "harness/judge/result.h"
#include "harness/store/store.h"

namespace difftest::harness {
namespace {

Columns RunColumns() {
  return {{"id"},
          {"verdict"},
          {"resolution"},
          {"wanted"},
          {"subject"},
          {"subject_version"},
          {"model"},
          {"model_sha256"},
          {"seed"},
          {"threads"},
          {"simd"},
          {"disabled_passes"},
          {"dtype"},
          {"profile"},
          {"tolerances"},
          {"command"},
          {"time"},
          {"difftest_version"},
          {"libtorch_version"},
          {"cpu"},
          {"git_commit"},
          {"seconds"},
          {"shapes", "inputs"},
          {"outputs"},
          {"counts"},
          {"evidence"},
          {"assumed"},
          {"warnings"},
          {"expected"},
          {"loss"}};
}

// By table, which is named like the run's list.
std::vector<std::pair<std::string, Columns>> RunLists() {
  const Column subject = {"drift_subject", "drift/subject"};
  const Column reference = {"drift_reference", "drift/reference"};
  return {{"frames", {{"function"}, {"verdict"}, {"output"}, subject, reference}},
          {"precision",
           {{"value"},
            {"op"},
            {"line"},
            {"sqnr_db"},
            {"overflowed"},
            {"clipped"},
            {"cosine"},
            {"underflowed"}}},
          {"ops",
           {{"function"},
            {"value"},
            {"op"},
            {"line"},
            {"origin"},
            {"verdict"},
            {"evidence"},
            {"ratio"},
            {"resolution"},
            {"cause"},
            {"is_view", "view"},
            {"type"},
            {"region"},
            {"worst_index", "worst/index"},
            {"worst_subject", "worst/subject"},
            {"worst_expected", "worst/expected"},
            {"worst_bound", "worst/bound"},
            {"elements", "errors/elements"},
            {"outside", "errors/outside"},
            {"unchecked", "errors/unchecked"},
            {"max_error", "errors/max"},
            {"rms_error", "errors/rms"},
            {"rms_value", "errors/rms_value"},
            subject,
            reference,
            {"tolerance"},
            {"detail"},
            {"finding"}}}};
}

Columns GateColumns() {
  return {{"id"},         {"verdict"},   {"subject"}, {"config"},           {"command"},
          {"tolerances"}, {"seconds"},   {"time"},    {"difftest_version"}, {"libtorch_version"},
          {"cpu"},        {"git_commit"}};
}

Columns CheckColumns() {
  return {{"kind"}, {"name"},     {"status"},  {"message"}, {"reason"},
          {"run"},  {"campaign"}, {"finding"}, {"seconds"}};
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

// A run of a finding's own case is one more sight of that finding.
int64_t Store::FindingFor(const Json& run, const Json& row) {
  const Json& detail = row["detail"];
  const std::filesystem::path folder = std::filesystem::path(Text(run["model"])).parent_path();
  const int64_t owner = std::strtoll(folder.filename().c_str(), nullptr, 10);
  const Json own = database_.Row(
      "SELECT op FROM findings WHERE id = ? AND kind = ? AND (subject = ? OR subject LIKE "
      "'dump:%')",
      {owner, detail["kind"], run["subject"]});
  std::error_code either_is_missing;
  if (!own.is_null() && equivalent(folder, FolderOf(owner, Text(own["op"])), either_is_missing))
    return owner;

  const std::vector<Json> signature = {run["subject"], detail["op"], detail["kind"],
                                       detail["dtype"], run["model"]};
  const Json old = database_.Row(
      "SELECT id FROM findings WHERE (subject, op, kind, dtype, model) = (?, ?, ?, ?, ?)",
      signature);
  if (!old.is_null()) return old["id"];
  return database_.Row(
      "INSERT INTO findings (subject, op, kind, dtype, model, side, attributes, cause) "
      "VALUES (?, ?, ?, ?, ?, 'subject', '[]', '') RETURNING id",
      signature)["id"];
}

void Store::AddRun(Json& run) {
  Json added = run;
  database_.Transact("record the run", [&] {
    const int64_t id = database_.Insert("runs", RunColumns(), Json::array({added}));
    added["id"] = id;
    std::set<int64_t> seen;
    for (Json& row : added["ops"]) {
      if (!IsFailure(row["verdict"])) continue;
      row["finding"] = FindingFor(added, row);
      if (!seen.insert(row["finding"].get<int64_t>()).second) continue;
      database_.Execute("UPDATE findings SET cause = ? WHERE id = ? AND model = ?",
                        {Text(row["cause"]), row["finding"], added["model"]});
    }
    for (const auto& [table, columns] : RunLists())
      InsertList(database_, table, columns, added[table], "run", id);
    std::error_code ignored;
    database_.Execute(
        "UPDATE runs SET directory = ?, worst_ratio = (SELECT max(ratio) FROM ops WHERE run = id) "
        "WHERE id = ?",
        {std::filesystem::current_path(ignored).string(), id});
  });
  run = std::move(added);
}

Json Store::GetRun(int64_t id) {
  const Json rows = database_.Select("runs", RunColumns(), "WHERE id = ?", {id});
  if (rows.empty()) return {};
  Json run = {{"format", 1}};
  run.update(rows[0]);
  // A store of version 2 had no counts, and its migration leaves out those that are 0.
  for (const std::string_view name : kVerdictNames) run["counts"].emplace(name, 0);
  for (const std::string_view name : kEvidenceNames) run["evidence"].emplace(name, 0);
  for (const auto& [table, columns] : RunLists())
    run[table] = database_.Select(table, columns, "WHERE run = ? ORDER BY position", {id});
  for (int index = 0; Json& frame : run["frames"]) {
    Json numbered = {{"frame", index++}};
    numbered.update(frame);
    frame = numbered;
  }
  return run;
}

std::filesystem::path Store::DirectoryOf(int64_t run) {
  return Text(database_.Row("SELECT directory FROM runs WHERE id = ?", {run})["directory"]);
}

void Store::AddGate(Json& gate) {
  database_.Transact("record the gate", [&] {
    const int64_t id = database_.Insert("gates", GateColumns(), Json::array({gate}));
    InsertList(database_, "checks", CheckColumns(), gate["checks"], "gate", id);
    gate["id"] = id;
  });
}

Json Store::GetGate(int64_t id) {
  const Json rows = database_.Select("gates", GateColumns(), "WHERE id = ?", {id});
  if (rows.empty()) return {};
  Json gate = {{"format", 1}};
  gate.update(rows[0]);
  gate["checks"] =
      database_.Select("checks", CheckColumns(), "WHERE gate = ? ORDER BY position", {id});
  return gate;
}

}  // namespace difftest::harness
