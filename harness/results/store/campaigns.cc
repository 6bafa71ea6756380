// The part of Store that holds campaigns and their shards.

#include <algorithm>

#include "harness/results/store/columns.h"
#include "harness/results/store/store.h"
#include "ir/format.h"

namespace difftest::harness {

int64_t Store::Begin(const CampaignRecord& campaign, const Identity& identity) {
  int64_t id = 0;
  database_.Transact("record the campaign", [&] {
    id = database_.Insert("campaigns", CampaignColumns(), Json::array({ToJson(campaign)}));
    database_.Execute(
        "UPDATE campaigns SET verdict = NULL, plan = ?, files = ?, process = ? WHERE id = ?",
        {TextOrNull(identity.plan), identity.files, ThisProcess(), id});
  });
  return id;
}

std::optional<CampaignRecord> Store::Resume(int64_t shard, const Identity& identity) {
  std::optional<CampaignRecord> earlier;
  database_.Transact("record the campaign", [&] {
    const Json latest = database_.Row(
        "SELECT id, files, process, verdict NOT NULL AND NOT interrupted AS ended FROM campaigns "
        "WHERE plan = ? AND shard = ? ORDER BY time DESC, id DESC",
        {identity.plan, shard});
    if (latest.is_null() || latest["ended"] == 1 || latest["files"] != identity.files ||
        IsRunning(Text(latest["process"])))
      return;
    database_.Execute("UPDATE campaigns SET process = ? WHERE id = ?",
                      {ThisProcess(), latest["id"]});
    earlier = GetShard(latest["id"]);
  });
  return earlier;
}

void Store::Save(const CampaignRecord& campaign) {
  const Json fields = ToJson(campaign);
  database_.Transact("record the campaign", [&] {
    database_.Execute(
        "UPDATE campaigns SET verdict = NULL, cases = ?, seconds = ?, counts = ?, kinds = ?, "
        "invalid = ?, coverage = ?, ops = ?, interrupted = ? WHERE id = ?",
        {campaign.cases, campaign.seconds, fields["counts"], fields["kinds"], campaign.invalid,
         fields["coverage"], fields["ops"], campaign.was_interrupted, fields["id"]});
    for (const Finding& finding : campaign.findings) NoteSighting(campaign.id.value_or(0), finding);
  });
}

void Store::End(const CampaignRecord& campaign) {
  database_.Transact("record the campaign", [&] {
    Save(campaign);
    database_.Execute("UPDATE campaigns SET verdict = ?, process = NULL WHERE id = ?",
                      {ToJson(campaign.verdict), ToJson(campaign.id)});
  });
}

std::vector<Store::Attempt> Store::AttemptsLike(int64_t campaign) {
  using enum Column::Type;
  std::vector<Attempt> attempts;
  for (const Json& row : database_.Select({{"id"},
                                           {"shard"},
                                           {"cases"},
                                           {"verdict"},
                                           {"interrupted", kFlag},
                                           {"files"},
                                           {"counts", kJson}},
                                          "campaigns WHERE plan = (SELECT plan FROM campaigns "
                                          "WHERE id = ?) ORDER BY time DESC, id DESC",
                                          {campaign})) {
    const auto shard = FromJson<CampaignRecord>(row);
    attempts.push_back({{row["shard"], row["id"], shard.cases, shard.has_ended()},
                        Text(row["files"]),
                        shard.has_failed()});
  }
  // Stamps of files differ among machines, so only a shard that ran again shows a change.
  std::map<int64_t, const Attempt*> latest;  // By shard.
  std::map<std::string, const Attempt*>
      successor;  // By files: an attempt on those that replaced them.
  for (const Attempt& attempt : attempts) {
    const Attempt* again = latest.try_emplace(attempt.part.shard, &attempt).first->second;
    if (again->files != attempt.files) successor.try_emplace(attempt.files, again);
  }
  for (Attempt& attempt : attempts)
    attempt.is_stale = successor.contains(attempt.files) && successor.at(attempt.files) < &attempt;
  std::ranges::stable_sort(attempts, {}, [](const Attempt& attempt) {
    return std::tuple(attempt.is_stale, !attempt.has_failed, !attempt.part.has_ended);
  });
  return attempts;
}

CampaignRecord Store::GetCampaign(int64_t id) {
  CampaignRecord campaign = GetShard(id);
  if (campaign.shards == 1) return campaign;
  std::vector<Attempt> attempts = AttemptsLike(id);
  const auto asked =
      std::ranges::find(attempts, id, [](const Attempt& attempt) { return attempt.part.id; });
  if (asked == attempts.end()) return campaign;
  std::rotate(attempts.begin(), asked, asked + 1);
  std::erase_if(attempts, [is_stale = attempts[0].is_stale](const Attempt& attempt) {
    return attempt.is_stale != is_stale;
  });
  std::ranges::stable_sort(attempts, {}, [](const Attempt& attempt) { return attempt.part.shard; });
  std::vector<ShardRecord>& parts = campaign.parts;
  for (const Attempt& attempt : attempts) {
    if (!parts.empty() && parts.back().shard == attempt.part.shard) continue;
    parts.push_back(attempt.part);
    if (attempt.part.id != id) campaign.Add(GetShard(attempt.part.id));
  }
  if (parts.size() == 1) return campaign;

  std::vector<std::string>& words = campaign.command;
  if (const auto option = std::ranges::find(words, "--shard"); words.end() - option > 1)
    words.erase(option, option + 2);
  campaign.shard.reset();
  campaign.was_interrupted = false;
  campaign.Conclude();
  // What has failed has failed, but agreement takes every case.
  const bool is_whole = std::ranges::count(parts, true, &ShardRecord::has_ended) == campaign.shards;
  if (!campaign.has_failed() && !is_whole) campaign.verdict.reset();
  return campaign;
}

CampaignRecord Store::GetShard(int64_t id) {
  Json fields = RowOf({Id::Kind::kCampaign, id}, CampaignColumns());
  Columns columns = FindingColumns();
  columns.insert(columns.end(),
                 {{"count"},
                  {"first_case"},
                  {"NOT EXISTS (SELECT 1 FROM sightings WHERE finding = id AND campaign < ?1)",
                   Column::Type::kFlag, "new"}});
  fields["findings"] = database_.Select(
      columns, "sightings JOIN findings ON id = finding WHERE campaign = ?1 ORDER BY first_case",
      {id});
  auto campaign = FromJson<CampaignRecord>(fields);
  for (Finding& finding : campaign.findings) finding.folder = FolderOf(finding.id, finding.op);
  return campaign;
}

}  // namespace difftest::harness
