#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "harness/json.h"

namespace SQLite {  // NOLINT(readability-identifier-naming)
class Database;
}

namespace difftest::harness {

// A column, and where its value stands in a row's JSON.
struct Column {
  std::string name;
  std::string path = {};  // Such as "worst/bound". Empty for its name.
};

using Columns = std::vector<Column>;

// An sqlite file at the current schema, with JSON for its rows. A list or an object is stored as
// its text. Every call throws InputError with the file's name.
class Database {
 public:
  explicit Database(std::string path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const std::string& path() const { return path_; }

  // A list of objects, by column name. `values` are bound to the statement's ?s.
  Json Query(const std::string& sql, const std::vector<Json>& values = {});
  // The first row, or null.
  Json Row(const std::string& sql, const std::vector<Json>& values = {});
  // Gives the number of rows that changed.
  int64_t Execute(const std::string& sql, const std::vector<Json>& values = {});

  // Gives the id of the last.
  int64_t Insert(std::string_view table, const Columns& columns, const Json& rows);
  // The rows as Insert() took them. `rest` follows the table's name in the query.
  Json Select(std::string_view table, const Columns& columns, std::string_view rest,
              const std::vector<Json>& values);

  // `what` is being done, for the message if it fails.
  void Transact(std::string_view what, const std::function<void()>& work);

 private:
  void Open();
  int Version();  // 0 for an empty file.
  template <typename Work>
  auto Reporting(const Work& work);

  std::string path_;
  std::string doing_ = "read the store";
  std::unique_ptr<SQLite::Database> sqlite_;
};

}  // namespace difftest::harness
