#pragma once

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "harness/base/json.h"

namespace SQLite {  // NOLINT(readability-identifier-naming)
class Database;
}

namespace difftest::harness {

// A column or an expression, and where its value stands in a row's JSON.
struct Column {
  enum class Type : uint8_t { kPlain, kFlag, kJson };

  std::string name;
  Type type = Type::kPlain;
  std::string path = {};  // Such as "worst/bound". Empty for its name.
};
using Columns = std::vector<Column>;

// The path of a store that is no file, and is gone once it is closed.
inline constexpr const char* kInMemory = ":memory:";

enum class Access : uint8_t {
  kWrite,  // Makes the file and its folder if need be, and migrates an older version's.
  kRead,   // Needs no right to write and no free space, and leaves an older version's as it is.
};

// For each of these columns, the new value of each old one.
using Renumbering = std::map<std::string, std::map<int64_t, int64_t>, std::less<>>;

// An sqlite file at the current schema, with JSON for its rows. A list or an object is stored as
// its text, and is parsed where a Column says so. Every call throws InputError with the file's
// name.
class Database {
 public:
  Database(std::string path, Access access);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const std::string& path() const { return path_; }

  // A list of objects, by column name, of plain values. `values` are bound to the statement's ?s.
  Json Query(const std::string& sql, const std::vector<Json>& values = {});
  // The first row, or null.
  Json Row(const std::string& sql, const std::vector<Json>& values = {});
  // Gives the number of rows that changed.
  int64_t Execute(const std::string& sql, const std::vector<Json>& values = {});

  // Gives the id of the last.
  int64_t Insert(std::string_view table, const Columns& columns, const Json& rows);
  // The rows as Insert() took them. `source` is all that follows FROM.
  Json Select(const Columns& columns, std::string_view source, const std::vector<Json>& values);

  // Copies the rows of another store whose column `key` has that value, bit for bit. A column of
  // `numbers` gets its new value, or else null. Gives the id of the last.
  int64_t Copy(Database& source, std::string_view table, std::string_view key, int64_t value,
               const Renumbering& numbers);

  // `what` is being done, for the message if it fails. One inside another is a part of that.
  void Transact(std::string_view what, const std::function<void()>& work);

 private:
  void OpenToWrite();
  void OpenToRead();
  void Migrate();
  int Version();  // 0 for an empty file.
  template <typename Work>
  auto Reporting(const Work& work);

  std::string path_;
  std::string doing_ = "read the store";
  std::unique_ptr<SQLite::Database> sqlite_;
};

}  // namespace difftest::harness
