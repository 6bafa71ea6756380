#include "harness/store/store.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <sqlite3.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <thread>

#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kApplicationId = 0x64696666;  // "diff"
constexpr std::chrono::milliseconds kPatience = std::chrono::seconds(60);

constexpr const char* kSchema = R"sql(
CREATE TABLE runs (
  id               INTEGER PRIMARY KEY,
  time             TEXT NOT NULL,
  verdict          TEXT NOT NULL,
  model            TEXT NOT NULL,
  model_sha256     TEXT NOT NULL,
  subject          TEXT NOT NULL,
  seed             INTEGER NOT NULL,
  shapes           TEXT NOT NULL,
  threads          INTEGER NOT NULL,
  simd             TEXT,
  disabled_passes  TEXT NOT NULL,
  dtype            TEXT,
  assumed          TEXT NOT NULL,
  warnings         TEXT NOT NULL,
  difftest_version TEXT NOT NULL,
  libtorch_version TEXT NOT NULL,
  cpu              TEXT NOT NULL,
  git_commit       TEXT
);
CREATE TABLE ops (
  run             INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  position        INTEGER NOT NULL,
  function        TEXT NOT NULL,
  value           TEXT NOT NULL,
  op              TEXT NOT NULL,
  line            INTEGER NOT NULL,
  verdict         TEXT NOT NULL,
  evidence        TEXT,
  ratio           REAL,
  cause           TEXT,
  is_view         INTEGER NOT NULL,
  type            TEXT,
  region          TEXT,
  worst_index     TEXT,
  worst_subject   REAL,
  worst_expected  REAL,
  worst_bound     REAL,
  elements        INTEGER,
  outside         INTEGER,
  max_error       REAL,
  rms_error       REAL,
  rms_value       REAL,
  drift_subject   REAL,
  drift_reference REAL,
  PRIMARY KEY (run, position)
) WITHOUT ROWID;
CREATE TABLE frames (
  run             INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  position        INTEGER NOT NULL,
  function        TEXT NOT NULL,
  verdict         TEXT NOT NULL,
  output          TEXT,
  drift_subject   REAL,
  drift_reference REAL,
  PRIMARY KEY (run, position)
) WITHOUT ROWID;
CREATE TABLE precision (
  run        INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  position   INTEGER NOT NULL,
  value      TEXT NOT NULL,
  op         TEXT NOT NULL,
  line       INTEGER NOT NULL,
  sqnr_db    REAL,
  overflowed INTEGER NOT NULL,
  clipped    REAL,
  PRIMARY KEY (run, position)
) WITHOUT ROWID;
)sql";

// Inserts rows whose columns are taken from JSON, each by a path such as "worst/bound".
class Inserter {
 public:
  using Columns = std::vector<std::pair<std::string, std::string>>;  // An empty path is the name.

  Inserter(SQLite::Database& database, std::string_view table, const Columns& columns)
      : statement_(database, Sql(table, columns)) {
    for (const auto& [name, path] : columns)
      paths_.push_back(Split(path.empty() ? name : path, '/'));
  }

  void Insert(const Json& row) {
    for (int column = 1; const std::vector<std::string>& path : paths_) {
      const Json* field = &row;
      for (const std::string& step : path) field = field->is_null() ? field : &field->at(step);
      Bind(column++, *field);
    }
    statement_.exec();
    statement_.reset();
  }

 private:
  static std::string Sql(std::string_view table, const Columns& columns) {
    std::vector<std::string> names;
    for (const auto& [name, path] : columns) names.push_back(name);
    return Format("INSERT INTO {} ({}) VALUES ({})", table, Join(names),
                  Join(std::vector<std::string>(names.size(), "?")));
  }

  void Bind(int column, const Json& field) {
    if (field.is_null()) return statement_.bind(column);
    if (field.is_boolean()) return statement_.bind(column, field.get<bool>() ? 1 : 0);
    if (field.is_number_integer()) return statement_.bind(column, field.get<int64_t>());
    if (field.is_number()) return statement_.bind(column, field.get<double>());
    statement_.bind(column, field.is_string()
                                ? field.get<std::string>()
                                : field.dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  SQLite::Statement statement_;
  std::vector<std::vector<std::string>> paths_;
};

// sqlite does not wait for the lock that this needs, so runs that start together take turns.
void EnableWriteAheadLog(SQLite::Database& database) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (database.tryExec("PRAGMA journal_mode = WAL") == SQLITE_BUSY &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace

Store::Store(const std::filesystem::path& path) : path_(path.string()) {
  std::error_code ignored;  // Opening the file reports whatever matters.
  std::filesystem::create_directories(path.parent_path(), ignored);
  try {
    Open();
  } catch (const SQLite::Exception& error) {
    throw InputError(path_,
                     Format("cannot open the store: {}; --db chooses another", error.what()));
  }
}

Store::~Store() = default;

void Store::Open() {
  database_ = std::make_unique<SQLite::Database>(
      path_, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, kPatience.count());
  const bool has_schema = HasSchema();
  EnableWriteAheadLog(*database_);
  if (has_schema) return;
  SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
  if (HasSchema()) return;  // Another run was quicker.
  database_->exec(kSchema);
  database_->exec(Format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId,
                         kSchemaVersion));
  transaction.commit();
}

bool Store::HasSchema() const {
  // One statement, so that all three come from the same moment.
  SQLite::Statement query(
      *database_,
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version");
  query.executeStep();
  if (query.getColumn(2).getInt() == 0) return false;
  if (query.getColumn(0).getInt() != kApplicationId)
    throw InputError(path_, "this database is not a difftest store");
  if (const int version = query.getColumn(1).getInt(); version != kSchemaVersion) {
    throw InputError(
        path_,
        Format(
            "this store has schema version {}, from a newer difftest; this one writes version {}",
            version, kSchemaVersion));
  }
  return true;
}

int64_t Store::Add(const RunRecord& record) {
  Json run = ToJson(record);
  try {
    SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
    Inserter(*database_, "runs",
             {{"time", ""},
              {"verdict", ""},
              {"model", ""},
              {"model_sha256", ""},
              {"subject", ""},
              {"seed", ""},
              {"shapes", "inputs"},
              {"threads", ""},
              {"simd", ""},
              {"disabled_passes", ""},
              {"dtype", ""},
              {"assumed", ""},
              {"warnings", ""},
              {"difftest_version", ""},
              {"libtorch_version", ""},
              {"cpu", ""},
              {"git_commit", ""}})
        .Insert(run);
    const int64_t id = database_->getLastInsertRowid();
    const auto insert_list = [&](const std::string& table, Inserter::Columns columns) {
      columns.insert(columns.end(), {{"run", ""}, {"position", ""}});
      Inserter inserter(*database_, table, columns);
      for (int position = 0; Json& row : run[table]) {
        row["run"] = id;
        row["position"] = position++;
        inserter.Insert(row);
      }
    };
    insert_list("ops", {{"function", ""},
                        {"value", ""},
                        {"op", ""},
                        {"line", ""},
                        {"verdict", ""},
                        {"evidence", ""},
                        {"ratio", ""},
                        {"cause", ""},
                        {"is_view", "view"},
                        {"type", ""},
                        {"region", ""},
                        {"worst_index", "worst/index"},
                        {"worst_subject", "worst/subject"},
                        {"worst_expected", "worst/expected"},
                        {"worst_bound", "worst/bound"},
                        {"elements", "errors/elements"},
                        {"outside", "errors/outside"},
                        {"max_error", "errors/max"},
                        {"rms_error", "errors/rms"},
                        {"rms_value", "errors/rms_value"},
                        {"drift_subject", "drift/subject"},
                        {"drift_reference", "drift/reference"}});
    insert_list("frames", {{"function", ""},
                           {"verdict", ""},
                           {"output", ""},
                           {"drift_subject", "drift/subject"},
                           {"drift_reference", "drift/reference"}});
    insert_list("precision", {{"value", ""},
                              {"op", ""},
                              {"line", ""},
                              {"sqnr_db", ""},
                              {"overflowed", ""},
                              {"clipped", ""}});
    transaction.commit();
    return id;
  } catch (const SQLite::Exception& error) {
    throw InputError(path_, Format("cannot record the run: {}", error.what()));
  }
}

}  // namespace difftest::harness
