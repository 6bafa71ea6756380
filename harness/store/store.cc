#include "harness/store/store.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <sqlite3.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <thread>

#include "harness/store/inserter.h"
#include "harness/store/schema.h"
#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kApplicationId = 0x64696666;  // "diff"
constexpr std::chrono::milliseconds kPatience = std::chrono::seconds(60);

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
  const int version = Version();
  EnableWriteAheadLog(*database_);
  if (version == kSchemaVersion) return;
  SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
  // Another run may have been quicker.
  for (const char* migration : std::span(kMigrations).subspan(Version()))
    database_->exec(migration);
  database_->exec(Format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId,
                         kSchemaVersion));
  transaction.commit();
}

int Store::Version() const {
  static_assert(kSchemaVersion == kMigrations.size());
  // One statement, so that all three come from the same moment.
  SQLite::Statement query(
      *database_,
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version");
  query.executeStep();
  if (query.getColumn(2).getInt() == 0) return 0;
  if (query.getColumn(0).getInt() != kApplicationId)
    throw InputError(path_, "this database is not a difftest store");
  const int version = query.getColumn(1).getInt();
  if (version < 1 || version > kSchemaVersion) {
    throw InputError(
        path_,
        Format(
            "this store has schema version {}, from a newer difftest; this one writes version {}",
            version, kSchemaVersion));
  }
  return version;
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
              {"profile", ""},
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
