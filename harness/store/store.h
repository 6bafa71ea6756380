#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "harness/campaign/record.h"
#include "harness/record.h"

namespace SQLite {  // NOLINT(readability-identifier-naming)
class Database;
}

namespace difftest::harness {

// The sqlite file of results. docs/files.md has its schema. Its calls throw InputError.
class Store {
 public:
  static constexpr int kSchemaVersion = 2;

  // Makes the file and its folder if need be. An older version's store is migrated. A file
  // that is not a store, or is a newer version's, is refused and left untouched.
  explicit Store(const std::filesystem::path& path);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  // Records a run in one transaction, and returns its id.
  int64_t Add(const RunRecord& record);

  // A campaign is recorded as it goes, so that one that is killed keeps its findings.
  int64_t Begin(const CampaignRecord& record);
  // Merges a finding with the store's of the same signature, and gives it the id, the size, the
  // cause and the folder of the smaller case. That folder lies beside the store.
  void Keep(int64_t campaign, Finding& finding);
  void End(int64_t campaign, const CampaignRecord& record);

 private:
  void Open();
  int Version() const;  // 0 for an empty file.

  std::string path_;
  std::unique_ptr<SQLite::Database> database_;
};

}  // namespace difftest::harness
