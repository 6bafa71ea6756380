#include "harness/results/store/database.h"

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/SQLiteCpp.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <span>
#include <utility>

#include "harness/base/text.h"
#include "harness/results/store/schema.h"
#include "ir/error.h"
#include "ir/files/file.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

constexpr int kApplicationId = 0x64696666;  // "diff"
constexpr int kSchemaVersion = kFirstSchemaVersion + kSchemaScripts.size() - 1;
constexpr std::chrono::milliseconds kPatience = std::chrono::seconds(60);

// The journal is a file beside the store, so its folder counts too.
std::error_code WhyNotWritable(const fs::path& path) {
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  const bool is_writable =
      eaccess(folder.c_str(), W_OK) == 0 && (eaccess(path.c_str(), W_OK) == 0 || errno == ENOENT);
  return {is_writable ? 0 : errno, std::generic_category()};
}

// As the stores of version 7 have, until they are written to.
bool HasWriteAheadLog(const std::string& path) {
  constexpr int kFormatAt = 18;  // In sqlite's header.
  return std::ifstream(path, std::ios::binary).seekg(kFormatAt).get() == 2;
}

// Readers of a log share its index through a file. Without the right or the room for that, this
// keeps an index of its own, and takes no locks.
std::unique_ptr<SQLite::Database> OpenWithoutWriting(const std::string& path) {
  std::string uri = "file:";
  for (const unsigned char c : path) uri += Format("%{:02x}", c);
  uri += Exists(path + "-wal") ? "?vfs=unix-none" : "?immutable=1";
  auto database = std::make_unique<SQLite::Database>(uri, SQLite::OPEN_READONLY | SQLite::OPEN_URI);
  sqlite3_db_config(database->getHandle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  database->exec("PRAGMA locking_mode = EXCLUSIVE");
  return database;
}

void Bind(SQLite::Statement& statement, int place, const Json& field) {
  if (field.is_null()) return statement.bind(place);
  if (field.is_boolean()) return statement.bind(place, field.get<bool>() ? 1 : 0);
  if (field.is_number_integer()) return statement.bind(place, field.get<int64_t>());
  if (field.is_number()) return statement.bind(place, field.get<double>());
  if (!field.is_binary()) return statement.bind(place, Text(field));
  statement.bind(place, field.get_binary().data(), static_cast<int>(field.get_binary().size()));
}

void BindCopy(SQLite::Statement& statement, const SQLite::Column& field, int place,
              const Renumbering::mapped_type* numbers) {
  if (field.isNull() || (numbers != nullptr && !numbers->contains(field.getInt64())))
    return statement.bind(place);
  if (numbers != nullptr) return statement.bind(place, numbers->at(field.getInt64()));
  if (field.isInteger()) return statement.bind(place, field.getInt64());
  if (field.isFloat()) return statement.bind(place, field.getDouble());
  const bool is_text = field.isText();
  const std::string bytes = field.getString();
  is_text ? statement.bind(place, bytes) : statement.bind(place, bytes.data(), field.getBytes());
}

SQLite::Statement Prepare(SQLite::Database& database, const std::string& sql,
                          const std::vector<Json>& values) {
  SQLite::Statement statement(database, sql);
  for (int place = 1; const Json& value : values) Bind(statement, place++, value);
  return statement;
}

Json PlainValueOf(const SQLite::Column& column) {
  if (column.isNull()) return {};
  if (column.isInteger()) return column.getInt64();
  return column.isFloat() ? Json(column.getDouble()) : Json(column.getString());
}

Json AsDeclared(Json plain, Column::Type type) {
  if (plain.is_null() || type == Column::Type::kPlain) return plain;
  return type == Column::Type::kFlag ? Json(plain != 0) : ParseJson(Text(plain));
}

std::vector<std::string> NamesOf(const Columns& columns) {
  std::vector<std::string> names;
  for (const Column& column : columns) names.push_back(column.name);
  return names;
}

std::vector<std::string> PathOf(const Column& column) {
  return Split(column.path.empty() ? column.name : column.path, '/');
}

}  // namespace

template <typename Work>
auto Database::Reporting(const Work& work) {
  try {
    return work();
  } catch (const SQLite::Exception& error) {
    throw InputError(path_, Format("cannot {}: {}", doing_, error.what()));
  } catch (const Json::exception& error) {
    throw InputError(path_, Format("cannot {}: a field is damaged: {}", doing_, error.what()));
  }
}

Database::Database(std::string path, Access access) : path_(std::move(path)) {
  try {
    access == Access::kWrite ? OpenToWrite() : OpenToRead();
  } catch (const SQLite::Exception& error) {
    throw InputError(path_, Format("cannot open the store: {}{}", error.what(),
                                   access == Access::kWrite ? "; --db chooses another" : ""));
  }
}

Database::~Database() = default;

void Database::OpenToWrite() {
  if (path_ == kInMemory) {
    sqlite_ = std::make_unique<SQLite::Database>(path_, SQLite::OPEN_READWRITE);
    return Migrate();
  }
  try {
    MakeWritableFolder(fs::path(path_).parent_path());
  } catch (const InputError& error) {
    throw InputError(Format("{}; --db chooses another place for the store", error.what()));
  }
  if (const std::error_code error = WhyNotWritable(path_))
    throw InputError(path_,
                     Format("cannot write the store: {}; --db chooses another", error.message()));
  sqlite_ = std::make_unique<SQLite::Database>(path_, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE,
                                               kPatience.count());
  const int version = Version();
  // A write-ahead log needs memory that all writers share, which a network file system lacks. While
  // another process has such a store open it stays as it is.
  sqlite_->tryExec("PRAGMA journal_mode = DELETE");
  if (version != kSchemaVersion) Migrate();
}

void Database::OpenToRead() {
  const bool has_log = HasWriteAheadLog(path_);
  try {
    // The last to close a log tidies it away, which takes the right to write.
    if (!has_log || !WhyNotWritable(path_)) {
      sqlite_ =
          std::make_unique<SQLite::Database>(path_, SQLite::OPEN_READWRITE, kPatience.count());
      Version();
    }
  } catch (const SQLite::Exception& error) {
    if (error.getExtendedErrorCode() == SQLITE_READONLY_ROLLBACK) {
      throw InputError(path_,
                       "a writer was killed as it wrote, and the store is read-only; copy it and "
                       "its -journal file to a folder that you can write");
    }
    if (!has_log || error.getErrorCode() == SQLITE_NOTADB) throw;
    sqlite_.reset();
  }
  if (!sqlite_) sqlite_ = OpenWithoutWriting(path_);
  if (Version() != kSchemaVersion) {
    auto copy = std::make_unique<SQLite::Database>("", SQLite::OPEN_READWRITE);
    SQLite::Backup(*copy, *sqlite_).executeStep();
    sqlite_ = std::move(copy);
    Migrate();
  }
  // All that is read is of one moment. Writers wait meanwhile, so it has to be closed before a
  // command prints, which a pager may hold up.
  sqlite_->exec("PRAGMA query_only = true; BEGIN");
}

void Database::Migrate() {
  SQLite::Transaction transaction(*sqlite_, SQLite::TransactionBehavior::IMMEDIATE);
  // Another run may have been quicker.
  const int done = std::max(Version() + 1 - kFirstSchemaVersion, 0);
  for (const char* script : std::span(kSchemaScripts).subspan(done)) sqlite_->exec(script);
  sqlite_->exec(Format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId,
                       kSchemaVersion));
  transaction.commit();
}

int Database::Version() {
  // One statement, so that all three come from the same moment.
  SQLite::Statement query(
      *sqlite_,
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version");
  query.executeStep();
  if (query.getColumn(2).getInt() == 0) return 0;
  if (query.getColumn(0).getInt() != kApplicationId)
    throw InputError(path_, "this database is not a difftest store");
  const int version = query.getColumn(1).getInt();
  if (version < kFirstSchemaVersion)
    throw InputError(
        path_, Format("this store has schema version {}, which no release has written", version));
  if (version > kSchemaVersion) {
    throw InputError(
        path_,
        Format(
            "this store has schema version {}, from a newer difftest; this one writes version {}",
            version, kSchemaVersion));
  }
  return version;
}

Json Database::Query(const std::string& sql, const std::vector<Json>& values) {
  return Reporting([&] {
    SQLite::Statement statement = Prepare(*sqlite_, sql, values);
    Json rows = Json::array();
    while (statement.executeStep()) {
      Json& row = rows.emplace_back(Json::object());
      for (int i = 0; i < statement.getColumnCount(); ++i)
        row[statement.getColumnName(i)] = PlainValueOf(statement.getColumn(i));
    }
    return rows;
  });
}

Json Database::Row(const std::string& sql, const std::vector<Json>& values) {
  const Json rows = Query(sql, values);
  return rows.empty() ? Json() : rows[0];
}

int64_t Database::Execute(const std::string& sql, const std::vector<Json>& values) {
  return Reporting([&] { return Prepare(*sqlite_, sql, values).exec(); });
}

int64_t Database::Insert(std::string_view table, const Columns& columns, const Json& rows) {
  std::vector<std::vector<std::string>> paths;
  std::ranges::transform(columns, std::back_inserter(paths), PathOf);
  return Reporting([&] {
    SQLite::Statement statement(
        *sqlite_, Format("INSERT INTO {} ({}) VALUES ({})", table, Join(NamesOf(columns)),
                         Join(std::vector<std::string>(columns.size(), "?"))));
    for (const Json& row : rows) {
      for (int place = 1; const std::vector<std::string>& path : paths) {
        const Json* field = &row;
        for (const std::string& step : path) field = field->is_null() ? field : &field->at(step);
        Bind(statement, place++, *field);
      }
      statement.exec();
      statement.reset();
    }
    return sqlite_->getLastInsertRowid();
  });
}

Json Database::Select(const Columns& columns, std::string_view source,
                      const std::vector<Json>& values) {
  std::vector<std::vector<std::string>> paths;
  std::ranges::transform(columns, std::back_inserter(paths), PathOf);
  return Reporting([&] {
    SQLite::Statement statement =
        Prepare(*sqlite_, Format("SELECT {} FROM {}", Join(NamesOf(columns)), source), values);
    Json rows = Json::array();
    while (statement.executeStep()) {
      Json& row = rows.emplace_back();
      for (int i = 0; const std::vector<std::string>& path : paths) {
        Json value = AsDeclared(PlainValueOf(statement.getColumn(i)), columns[i].type);
        ++i;
        // An object whose fields are all NULL was null itself.
        Json& outer = row[path.front()];
        if (!value.is_null()) (path.size() == 1 ? outer : outer[path.back()]) = std::move(value);
      }
    }
    return rows;
  });
}

int64_t Database::Copy(Database& source, std::string_view table, std::string_view key,
                       int64_t value, const Renumbering& numbers) {
  SQLite::Statement from = source.Reporting([&] {
    return Prepare(*source.sqlite_, Format("SELECT * FROM {} WHERE {} = ?", table, key), {value});
  });
  std::vector<const Renumbering::mapped_type*> maps;
  for (int i = 0; i < from.getColumnCount(); ++i) {
    const auto found = numbers.find(from.getColumnName(i));
    maps.push_back(found == numbers.end() ? nullptr : &found->second);
  }
  return Reporting([&] {
    SQLite::Statement to(*sqlite_, Format("INSERT OR REPLACE INTO {} VALUES ({})", table,
                                          Join(std::vector<std::string>(maps.size(), "?"))));
    while (source.Reporting([&] { return from.executeStep(); })) {
      for (int i = 0; i < std::ssize(maps); ++i) BindCopy(to, from.getColumn(i), i + 1, maps[i]);
      to.exec();
      to.reset();
    }
    return sqlite_->getLastInsertRowid();
  });
}

void Database::Transact(std::string_view what, const std::function<void()>& work) {
  if (sqlite3_get_autocommit(sqlite_->getHandle()) == 0) return work();
  const std::string before = std::exchange(doing_, what);
  Reporting([&] {
    SQLite::Transaction transaction(*sqlite_, SQLite::TransactionBehavior::IMMEDIATE);
    work();
    transaction.commit();
  });
  doing_ = before;
}

}  // namespace difftest::harness
