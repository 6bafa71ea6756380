// The part of Store that holds campaigns and their findings.

#include "harness/store/inserter.h"
#include "harness/store/store.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

using Json = nlohmann::ordered_json;

template <typename Work>
void InTransaction(SQLite::Database& database, const std::string& path, const Work& work) {
  try {
    SQLite::Transaction transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
    work();
    transaction.commit();
  } catch (const SQLite::Exception& error) {
    throw InputError(path, Format("cannot record the campaign: {}", error.what()));
  }
}

template <typename... Values>
SQLite::Statement Bound(SQLite::Database& database, const char* sql, const Values&... values) {
  SQLite::Statement statement(database, sql);
  int column = 0;
  (statement.bind(++column, values), ...);
  return statement;
}

void NoteSighting(SQLite::Database& database, int64_t campaign, const Finding& finding) {
  Bound(database, "INSERT OR REPLACE INTO sightings VALUES (?, ?, ?, ?)", campaign, finding.id,
        finding.count, finding.first_case)
      .exec();
}

void PutCase(SQLite::Database& database, const Finding& finding) {
  Bound(database, "UPDATE findings SET cause = ?, ops = ?, elements = ? WHERE id = ?",
        finding.cause, finding.ops, finding.elements, finding.id)
      .exec();
  Bound(database, "DELETE FROM case_files WHERE finding = ?", finding.id).exec();
  for (const auto& [name, contents] : finding.files) {
    SQLite::Statement insert =
        Bound(database, "INSERT INTO case_files VALUES (?, ?, ?)", finding.id, name);
    insert.bind(3, contents.data(), static_cast<int>(contents.size()));
    insert.exec();
  }
}

void TakeCase(SQLite::Database& database, const Finding& stored, Finding& finding) {
  finding.cause = stored.cause;
  finding.ops = stored.ops;
  finding.elements = stored.elements;
  finding.files.clear();
  SQLite::Statement files =
      Bound(database, "SELECT name, contents FROM case_files WHERE finding = ?", finding.id);
  // A store is data too: a name in it must not lead out of the case's folder.
  while (files.executeStep())
    finding.files[std::filesystem::path(files.getColumn(0).getString()).filename()] =
        files.getColumn(1).getString();
}

}  // namespace

int64_t Store::Begin(const CampaignRecord& record) {
  int64_t id = 0;
  InTransaction(*database_, path_, [&] {
    Inserter::Columns columns;
    for (const char* name : {"time", "subject", "seed", "models", "profile", "difftest_version",
                             "libtorch_version", "cpu", "git_commit"})
      columns.emplace_back(name, "");
    Inserter(*database_, "campaigns", columns).Insert(ToJson(record));
    id = database_->getLastInsertRowid();
  });
  return id;
}

void Store::Keep(int64_t campaign, Finding& finding) {
  InTransaction(*database_, path_, [&] {
    const auto by_signature = [&](const char* sql) {
      return Bound(*database_, sql, finding.subject, finding.side, finding.op, finding.kind,
                   finding.dtype, Json(finding.attributes).dump());
    };
    const bool is_new =
        by_signature("INSERT OR IGNORE INTO findings VALUES (NULL, ?, ?, ?, ?, ?, ?, '', 0, 0)")
            .exec() > 0;
    SQLite::Statement row = by_signature(
        "SELECT id, cause, ops, elements FROM findings "
        "WHERE (subject, side, op, kind, dtype, attributes) = (?, ?, ?, ?, ?, ?)");
    row.executeStep();
    finding.id = row.getColumn(0).getInt64();
    finding.is_new |= is_new;
    const Finding stored = {.cause = row.getColumn(1).getString(),
                            .ops = row.getColumn(2).getInt64(),
                            .elements = row.getColumn(3).getInt64()};
    row.reset();
    // A case from another commit or profile may no longer fail, however small it is.
    SQLite::Statement alike =
        Bound(*database_,
              "SELECT 1 FROM sightings, campaigns AS earlier, campaigns AS this WHERE finding = ? "
              "AND this.id = ? AND earlier.id = campaign "
              "AND (earlier.git_commit, earlier.profile) IS (this.git_commit, this.profile)",
              finding.id, campaign);
    const bool is_comparable = alike.executeStep();
    alike.reset();
    if (!is_comparable ||
        std::pair(finding.ops, finding.elements) <= std::pair(stored.ops, stored.elements)) {
      PutCase(*database_, finding);
    } else {
      TakeCase(*database_, stored, finding);
    }
    NoteSighting(*database_, campaign, finding);
    // Named after the store, since stores in one folder number their findings alike.
    finding.folder =
        std::filesystem::path(
            path_.substr(0, path_.ends_with(".sqlite") ? path_.rfind('.') : path_.size()) +
            ".cases") /
        Format("{}-{}", finding.id, finding.op);
    WriteCaseFolder(finding.folder, finding.files);
  });
}

void Store::End(int64_t campaign, const CampaignRecord& record) {
  const Json json = ToJson(record);
  InTransaction(*database_, path_, [&] {
    Bound(*database_,
          "UPDATE campaigns SET verdict = ?, cases = ?, seconds = ?, counts = ?, coverage = ? "
          "WHERE id = ?",
          json["verdict"].get<std::string>(), record.result.cases, record.result.seconds,
          json["counts"].dump(), json["coverage"].dump(), campaign)
        .exec();
    for (const Finding& finding : record.result.findings)
      NoteSighting(*database_, campaign, finding);
  });
}

}  // namespace difftest::harness
