// The part of Store that takes in other stores.

#include <algorithm>
#include <set>

#include "harness/results/store/store.h"
#include "harness/runs/campaign/record.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Copies one store into another. Runs, campaigns and gates are told apart by their uid, and
// findings by their signature.
class Merger {
 public:
  Merger(Database& source, Database& target, Totals& added)
      : source_(&source), target_(&target), added_(&added) {}

  void Run() {
    for (const Json& finding : source_->Query("SELECT * FROM findings ORDER BY id")) Match(finding);
    CopyNew("run", {"ops", "frames", "precision"}, added_->runs);
    CopyNew("campaign", {"sightings"}, added_->campaigns);
    CopyNew("gate", {"checks"}, added_->gates);
    numbers_["reduced_from"] = numbers_["run"];
    for (const auto& [from, to] : numbers_["finding"]) ChooseCase(from, to);
    // A finding in a model has the cause that its latest run gives.
    target_->Execute(
        "UPDATE findings SET cause = coalesce((SELECT ops.cause FROM ops "
        "JOIN runs ON runs.id = run WHERE finding = findings.id AND runs.model = findings.model "
        "ORDER BY time DESC, uid, position LIMIT 1), cause) WHERE model != ''");
  }

  // The target's ids for those of the source.
  const std::map<int64_t, int64_t>& ids(const std::string& kind) { return numbers_[kind]; }

 private:
  void Match(const Json& finding) {
    const Json same = target_->Row(
        "SELECT id FROM findings WHERE (subject, side, op, kind, dtype, attributes, model) = "
        "(?, ?, ?, ?, ?, ?, ?)",
        {finding["subject"], finding["side"], finding["op"], finding["kind"], finding["dtype"],
         finding["attributes"], finding["model"]});
    const int64_t from = finding["id"];
    if (!same.is_null()) {
      numbers_["finding"][from] = same["id"];
      return;
    }
    const int64_t to = target_->Copy(*source_, "findings", "id", from, {{"id", {}}});
    numbers_["finding"][from] = to;
    target_->Execute("UPDATE findings SET ops = NULL WHERE id = ?", {to});  // It has no case yet.
    ++added_->findings;
  }

  void CopyNew(const std::string& kind, const std::vector<std::string>& lists, int64_t& added) {
    const std::string table = kind + "s";
    // A campaign may have gone on since it was last merged.
    const std::string select = Format(
        "SELECT id, uid, {} AS progress FROM {}",
        kind == "campaign" ? "2 * cases + (verdict NOT NULL AND NOT interrupted)" : "0", table);
    for (const Json& row : source_->Query(select + " ORDER BY id")) {
      const int64_t from = row["id"];
      const Json same = target_->Row(select + " WHERE uid = ?", {row["uid"]});
      Renumbering own = {{"id", {}}};
      if (same.is_null()) {
        ++added;
      } else {
        own["id"][from] = numbers_[kind][from] = same["id"];
        if (row["progress"] <= same["progress"]) continue;
      }
      numbers_[kind][from] = target_->Copy(*source_, table, "id", from, own);
      for (const std::string& list : lists) target_->Copy(*source_, list, kind, from, numbers_);
    }
  }

  // Any two cases compare, so the smallest stays in whatever order they come.
  static Json RankOfCase(Database& database, int64_t finding) {
    return database.Row(
        "SELECT ops IS NULL, ops, elements, shrunk_from, '' || row, "
        "(SELECT group_concat(hex(contents)) "
        "FROM (SELECT contents FROM case_files WHERE finding = ?1 ORDER BY name)) "
        "FROM findings WHERE id = ?1",
        {finding});
  }

  void ChooseCase(int64_t from, int64_t to) {
    if (RankOfCase(*source_, from) >= RankOfCase(*target_, to)) return;
    numbers_["id"] = {{from, to}};
    target_->Copy(*source_, "findings", "id", from, numbers_);
    target_->Execute("DELETE FROM case_files WHERE finding = ?", {to});
    target_->Copy(*source_, "case_files", "finding", from, numbers_);
  }

  Database* source_;
  Database* target_;
  Totals* added_;
  Renumbering numbers_ = {{"finding", {}}, {"run", {}}, {"campaign", {}}, {"gate", {}}};
};

// By what it holds, so that ids do not depend on the order in which the stores are named.
std::string RankOfStore(const std::string& path) {
  return Compact(
      Database(path, Access::kRead)
          .Row("SELECT min(time), min(uid), max(uid), count(*) FROM (SELECT time, uid FROM runs "
               "UNION ALL SELECT time, uid FROM campaigns)"));
}

}  // namespace

Merged Store::Merge(std::vector<std::string> paths) {
  std::erase_if(paths, [&](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::equivalent(path, database_.path(), ignored);
  });
  std::multimap<std::string, std::string> ranked;
  for (const std::string& path : paths) ranked.emplace(RankOfStore(path), path);

  Merged merged;
  std::set<int64_t> findings;
  std::map<Json, int64_t> plans;  // A campaign of each.
  std::set<int64_t> failed;       // In the latest attempt that a store has of its shard.
  database_.Transact("merge", [&] {
    for (const auto& [rank, path] : ranked) {
      Database source(path, Access::kRead);
      Merger merger(source, database_, merged.added);
      merger.Run();
      for (const auto& [from, to] : merger.ids("finding")) findings.insert(to);
      for (const Json& row : source.Select(
               {{"max(id)", Column::Type::kPlain, "id"}, {"plan"}, {"counts", Column::Type::kJson}},
               "campaigns WHERE plan NOT NULL GROUP BY plan, shard", {})) {
        const int64_t id = plans[row["plan"]] = merger.ids("campaign").at(row["id"]);
        if (FromJson<CampaignRecord>(row).has_failed()) failed.insert(id);
      }
    }
  });
  for (const int64_t finding : findings) {
    if (!CaseOf(finding).empty()) RestoreCase(finding);
  }
  const auto add = [&](int64_t id) {
    failed.erase(id);
    for (const ShardRecord& part : merged.campaigns.emplace_back(GetCampaign(id)).parts)
      failed.erase(part.id);
  };
  for (const auto& [plan, id] : plans) add(AttemptsLike(id)[0].part.id);
  // What fails on one machine is not undone by agreement on another.
  while (!failed.empty()) add(*failed.begin());
  return merged;
}

}  // namespace difftest::harness
