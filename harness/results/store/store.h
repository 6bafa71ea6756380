#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "harness/results/gate/record.h"
#include "harness/results/store/database.h"
#include "harness/runs/campaign/finding.h"
#include "harness/runs/campaign/record.h"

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

// A run or a campaign that saw a finding.
struct Occurrence {
  std::string time, git_commit;
  std::optional<int64_t> run, campaign;
  int64_t count = 0;

  Id id() const {
    return run ? Id{Id::Kind::kRun, *run} : Id{Id::Kind::kCampaign, campaign.value_or(0)};
  }
};

// Its folder is empty if it has no case, and its files are not loaded.
struct StoredFinding : Finding {
  std::string model;                    // Empty for one of the fuzzer's.
  std::optional<int64_t> run;           // The latest of that model which has it.
  std::optional<int64_t> reduced_from;  // The run that its case is from.
  std::vector<Occurrence> history;

  // False too if its model has failed with another cause since the case was made.
  bool has_current_case() const;
};

void ListFields(Fields& fields, Occurrence& occurrence);
void ListFields(Fields& fields, StoredFinding& finding);

// How many there are of each.
struct Totals {
  int64_t runs = 0, campaigns = 0, gates = 0, findings = 0;
};

BOOST_DESCRIBE_STRUCT(Totals, (), (runs, campaigns, gates, findings))

struct Merged {
  Totals added;
  // Those that the other stores have a part of, but for those of gates.
  std::vector<CampaignRecord> campaigns;
};

// The sqlite file of results. docs/reference/store.md has its schema, and docs/reference/json.md
// what goes in and out. Its calls throw InputError.
class Store {
 public:
  // A file that is not a store, or is a newer version's, is refused and left untouched.
  explicit Store(const std::filesystem::path& path, Access access = Access::kWrite)
      : database_(path.string(), access) {}

  // Records a run in one transaction. It gets its id, and each row that fails its finding.
  void AddRun(RunRecord& run);
  void AddGate(GateRecord& gate);

  // A campaign is recorded as it goes, so that one that is killed keeps its findings.
  int64_t Begin(const CampaignRecord& campaign, const Identity& identity = {});
  // Takes over the latest shard of that identity if it did not reach its end, and gives it as far
  // as it came.
  std::optional<CampaignRecord> Resume(int64_t shard, const Identity& identity);
  // Merges a finding with the store's of the same signature, and gives it the id, the size, the
  // cause and the folder of the smaller case. Then, in the same transaction, it saves `so_far()`.
  void Keep(int64_t campaign, Finding& finding, const std::function<CampaignRecord()>& so_far = {});
  // Its counts and its findings, from which it can be resumed. Only End() gives it a verdict.
  void Save(const CampaignRecord& campaign);
  void End(const CampaignRecord& campaign);

  // Adds all that these stores have and this one lacks, and leaves them as they are.
  Merged Merge(std::vector<std::string> paths);

  // Gives the finding of that id the case that was reduced from a run, and `finding` its folder.
  void KeepReduced(Finding& finding, int64_t run);

  // As they were added. A shard is joined with the others of its campaign that are here.
  RunRecord GetRun(int64_t id);
  CampaignRecord GetCampaign(int64_t id);
  GateRecord GetGate(int64_t id);
  StoredFinding GetFinding(int64_t id);
  // What was recorded last: a gate, or a run or a campaign outside one.
  std::optional<Id> Latest();
  // These three are tables to print. Their rows come newest first.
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
  // both. A finding that has a case stays. Gives what it deleted.
  Totals Prune(std::optional<int64_t> keep, const std::string& before);

 private:
  struct Attempt {
    ShardRecord part;
    std::string files;
    bool has_failed = false;
    bool is_stale = false;  // Its files have changed since.
  };

  // The row of that id. Throws InputError if there is none.
  Json RowOf(Id id, const Columns& columns);
  CampaignRecord GetShard(int64_t id);
  // Each time that a shard of this campaign's plan has run, the one that says most first: it has
  // failed, or else ended, or else is the latest.
  std::vector<Attempt> AttemptsLike(int64_t campaign);
  int64_t FindingFor(const RunRecord& run, const OpResult& row);
  void NoteSighting(int64_t campaign, const Finding& finding);
  void PutCase(Finding& finding);
  std::filesystem::path FolderOf(int64_t finding, const std::string& op) const;

  Database database_;
};

}  // namespace difftest::harness
