#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "harness/record.h"

namespace SQLite {  // NOLINT(readability-identifier-naming)
class Database;
}

namespace difftest::harness {

// The sqlite file of results. docs/files.md has its schema. Its calls throw InputError.
class Store {
 public:
  static constexpr int kSchemaVersion = 1;

  // Makes the file and its folder if need be. A file that is not a store, or is a newer
  // version's, is refused and left untouched.
  explicit Store(const std::filesystem::path& path);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  // Records a run in one transaction, and returns its id.
  int64_t Add(const RunRecord& record);

 private:
  void Open();
  bool HasSchema() const;

  std::string path_;
  std::unique_ptr<SQLite::Database> database_;
};

}  // namespace difftest::harness
