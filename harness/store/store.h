#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "harness/campaign/finding.h"
#include "harness/campaign/identity.h"
#include "harness/store/database.h"

namespace difftest::harness {

// What the store numbers. Each kind counts from 1.
struct Id {
  enum class Kind : uint8_t { kFinding, kRun, kCampaign, kGate };

  Kind kind;
  int64_t number;

  // "7" is finding 7; the others are "run:7", "campaign:7" and "gate:7".
  static std::optional<Id> Parse(std::string_view text);
  std::string text() const;
  std::string_view noun() const;
};

// An empty field lets all through.
struct Filter {
  std::string subject = {};
  std::string model = {};  // Part of the path.
  std::vector<std::string> ops = {};
  std::string cause = {};  // Part of the text.
  std::string verdict = {};
  std::string commit = {};  // The start of the hash.
  std::string since = {};   // The start of a time in ISO 8601.
  int64_t limit = -1;
};

// The sqlite file of results. docs/store.md has its schema, and docs/json.md what goes in and out.
// Its calls throw InputError.
class Store {
 public:
  // A file that is not a store, or is a newer version's, is refused and left untouched.
  explicit Store(const std::filesystem::path& path, Access access = Access::kWrite)
      : database_(path.string(), access) {}

  // Records a run in one transaction. It gets its id, and each row that fails its finding.
  void AddRun(Json& run);
  void AddGate(Json& gate);

  // A campaign is recorded as it goes, so that one that is killed keeps its findings.
  int64_t Begin(const Json& campaign, const Identity& identity = {});
  // Takes over the latest shard of that identity if it did not reach its end, and gives it as far
  // as it came. Else null.
  Json Resume(const Json& campaign, const Identity& identity);
  // Merges a finding with the store's of the same signature, and gives it the id, the size, the
  // cause and the folder of the smaller case. Then, in the same transaction, it saves `so_far()`.
  void Keep(int64_t campaign, Finding& finding, const std::function<Json()>& so_far = {});
  // Its counts and its findings, from which it can be resumed. Only End() gives it a verdict.
  void Save(const Json& campaign);
  void End(const Json& campaign);

  // Adds all that these stores have and this one lacks, and leaves them as they are. Gives the
  // number added of each kind, and the campaigns, other than those of gates, that they have a part
  // of.
  Json Merge(std::vector<std::string> paths);

  // Gives the finding of that id the case that was reduced from a run, and `finding` its folder.
  void KeepReduced(Finding& finding, int64_t run);

  // As it was added. A finding comes with its history and its latest row, and a shard is joined
  // with the others of its campaign that are here.
  Json Get(Id id);
  // What was recorded last: a gate, or a run or a campaign outside one.
  std::optional<Id> Latest();
  // The newest first, and without their rows.
  Json List(Id::Kind kind, const Filter& filter);
  Json Commits(const Filter& filter);
  // The verdict of each model and campaign at each of the latest commits.
  Json History();

  // Empty if the finding has no case.
  CaseFiles CaseOf(int64_t finding);
  // Writes the finding's case beside the store, unless it is there as it was, and gives its folder.
  std::filesystem::path RestoreCase(int64_t finding);
  // The folder in which a run was made, which its paths are relative to.
  std::filesystem::path DirectoryOf(int64_t run);

  // Deletes all but the newest `keep` of each kind, or what is older than `before`, or what is
  // both. A finding that has a case stays. Gives the number deleted of each kind.
  Json Prune(std::optional<int64_t> keep, const std::string& before);

 private:
  Json GetRun(int64_t id);
  Json GetShard(int64_t id);
  // Each time that a shard of this campaign's plan has run, the one that says most first: it has
  // failed, or else ended, or else is the latest. One `is_stale` if its files have changed since.
  Json AttemptsLike(int64_t campaign);
  Json GetCampaign(int64_t id);
  Json GetGate(int64_t id);
  Json GetFinding(int64_t id);
  int64_t FindingFor(const Json& run, const Json& row);
  void PutCase(Finding& finding);
  std::filesystem::path FolderOf(int64_t finding, const std::string& op) const;

  Database database_;
};

}  // namespace difftest::harness
