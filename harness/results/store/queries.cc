// The part of Store that looks across runs, campaigns and gates.

#include <algorithm>
#include <array>
#include <map>

#include "harness/base/text.h"
#include "harness/results/store/store.h"
#include "ir/error.h"
#include "ir/op_name.h"
#include "ir/scanner.h"

namespace difftest::harness {
namespace {

constexpr std::array<std::string_view, 4> kNouns = {"finding", "run", "campaign", "gate"};

// A WHERE clause, with a condition for each filter that is set.
struct Conditions {
  std::string sql = "WHERE true";
  std::vector<Json> values;

  void Add(const std::string& condition, const std::string& value) {
    if (value.empty()) return;
    sql += " AND " + condition;
    values.emplace_back(value);
  }
};

Columns ListedColumns(Id::Kind kind) {
  using enum Column::Type;
  if (kind == Id::Kind::kFinding)
    return {{"id"},
            {"subject"},
            {"side"},
            {"nullif(model, '')", kPlain, "model"},
            {"op"},
            {"kind"},
            {"dtype"},
            {"attributes", kJson},
            {"cause"},
            {"ops"},
            {"elements"},
            {"coalesce(sum(count), 0)", kPlain, "count"},
            {"max(time)", kPlain, "time"},
            {"git_commit"}};
  if (kind == Id::Kind::kRun)
    return {{"id"},         {"time"},  {"git_commit"},    {"verdict"},        {"subject"},
            {"model"},      {"dtype"}, {"shapes", kJson}, {"command", kJson}, {"counts", kJson},
            {"worst_ratio"}};
  if (kind == Id::Kind::kCampaign)
    return {{"id"},
            {"time"},
            {"git_commit"},
            {"verdict"},
            {"subject"},
            {"seed"},
            {"models", kJson},
            {"shard"},
            {"shards"},
            {"cases"},
            {"(SELECT count(*) FROM sightings WHERE campaign = id)", kPlain, "findings"}};
  return {{"id"},
          {"time"},
          {"git_commit"},
          {"verdict"},
          {"subject"},
          {"config"},
          {"(SELECT count(*) FROM checks WHERE gate = id)", kPlain, "checks"},
          {"(SELECT count(*) FROM checks WHERE gate = id AND status NOT IN ('pass', 'known'))",
           kPlain, "failures"}};
}

Conditions WhenAndWhere(const Filter& filter, std::string_view time = "time") {
  Conditions where;
  where.Add("instr(git_commit, ?) = 1", filter.commit);
  where.Add(Format("{} >= ?", time), filter.since);
  return where;
}

}  // namespace

std::optional<Id> Id::Parse(std::string_view text) {
  const size_t colon = text.find(':');
  const auto* noun = colon == std::string_view::npos
                         ? kNouns.begin()
                         : std::ranges::find(kNouns, text.substr(0, colon));
  int64_t number = 0;
  if (noun == kNouns.end() || !ParseWhole(text.substr(colon + 1), number)) return std::nullopt;
  return Id{static_cast<Kind>(noun - kNouns.begin()), number};
}

std::string_view Id::noun() const { return kNouns.at(static_cast<size_t>(kind)); }

std::string Id::text() const {
  return kind == Kind::kFinding ? std::to_string(number) : Format("{}:{}", noun(), number);
}

Json Store::RowOf(Id id, const Columns& columns) {
  const Json rows = database_.Select(columns, Format("{}s WHERE id = ?", id.noun()), {id.number});
  if (!rows.empty()) return rows[0];
  throw InputError(database_.path(),
                   Format("there is no {0} {1}; `difftest list {0}s` shows those there are",
                          id.noun(), id.number));
}

std::optional<Id> Store::Latest() {
  const Json row = database_.Row(
      "SELECT kind, id FROM (SELECT 3 AS kind, id, time FROM gates UNION ALL "
      "SELECT 1, id, time FROM runs WHERE id NOT IN (SELECT run FROM checks WHERE run NOT NULL) "
      "UNION ALL SELECT 2, id, time FROM campaigns "
      "WHERE id NOT IN (SELECT campaign FROM checks WHERE campaign NOT NULL)) "
      "ORDER BY time DESC, kind DESC, id DESC LIMIT 1");
  if (row.is_null()) return std::nullopt;
  return Id{static_cast<Id::Kind>(row["kind"].get<int>()), row["id"]};
}

Json Store::List(Id::Kind kind, const Filter& filter) {
  Conditions where = WhenAndWhere(filter);
  where.Add("subject = ?", filter.subject);
  if (kind != Id::Kind::kFinding) {
    where.Add("verdict = ?", filter.verdict);
    where.Add(kind == Id::Kind::kRun ? "instr(model, ?)" : "instr(models, ?)", filter.model);
    return database_.Select(ListedColumns(kind),
                            Format("{}s {} ORDER BY time DESC, id DESC LIMIT {}",
                                   Id{kind, 0}.noun(), where.sql, filter.limit),
                            where.values);
  }

  where.Add("instr(model, ?)", filter.model);
  where.Add("instr(lower(cause), lower(?))", filter.cause);
  where.Add("iif(kind = 'crash', 'crash', 'diverge') = ?", filter.verdict);
  // With max(), sqlite takes the bare column git_commit from the latest occurrence.
  const Json all = database_.Select(ListedColumns(kind),
                                    Format("findings LEFT JOIN finding_history ON finding = id {} "
                                           "GROUP BY id ORDER BY max(time) DESC, id DESC",
                                           where.sql),
                                    where.values);
  Json findings = Json::array();
  for (const Json& finding : all) {
    const auto selects = [&](const std::string& op) { return SelectsOp(op, Text(finding["op"])); };
    if (std::ssize(findings) != filter.limit &&
        (filter.ops.empty() || std::ranges::any_of(filter.ops, selects)))
      findings.push_back(finding);
  }
  return findings;
}

Json Store::Commits(const Filter& filter) {
  const Conditions where = WhenAndWhere(filter, "last_time");
  return database_.Query(
      Format("SELECT * FROM commits {} ORDER BY first_time DESC, (SELECT min(id) FROM runs WHERE "
             "runs.git_commit = commits.git_commit) DESC LIMIT {}",
             where.sql, filter.limit),
      where.values);
}

Json Store::History() {
  constexpr int64_t kMostCommits = 24;
  Json commits = Commits({.limit = kMostCommits});
  std::ranges::reverse(commits.get_ref<Json::array_t&>());
  std::map<std::pair<std::string, std::string>, Json> cells;  // By name and subject.
  for (size_t column = 0; column < commits.size(); ++column) {
    // The latest of each comes last, and stays.
    for (Json& row : database_.Query(
             "SELECT time, id, 'run' AS kind, model || coalesce(' in ' || dtype, '') AS name, "
             "subject, verdict, worst_ratio, 1 AS shards FROM runs WHERE git_commit = ?1 UNION ALL "
             "SELECT max(time), id, 'campaign', '', subject, verdict, NULL, shards FROM campaigns "
             "WHERE git_commit = ?1 AND verdict NOT NULL GROUP BY iif(shards > 1, plan, id) "
             "ORDER BY time, id",
             {commits[column]["git_commit"]})) {
      if (row["shards"] != 1) row["verdict"] = ToJson(GetCampaign(row["id"]).verdict);
      if (row["verdict"].is_null()) continue;
      Json& line = cells[{Text(row["name"]), Text(row["subject"])}];
      if (line.is_null()) line = Json::array_t(commits.size());
      line[column] = {{"id", Format("{}:{}", Text(row["kind"]), Text(row["id"]))},
                      {"verdict", row["verdict"]},
                      {"ratio", row["worst_ratio"]}};
    }
  }
  Json rows = Json::array();
  for (const auto& [key, line] : cells) {
    // A corpus has many cases, and those that always agree would bury the rest.
    const auto agrees = [](const Json& cell) {
      return cell.is_null() || cell["verdict"] == "agree";
    };
    if (std::filesystem::path(key.first).stem() == "case" && std::ranges::all_of(line, agrees))
      continue;
    rows.push_back({{"name", key.first.empty() ? "fuzzing" : key.first},
                    {"subject", key.second},
                    {"cells", line}});
  }
  return {{"commits", commits}, {"rows", rows}};
}

Totals Store::Prune(std::optional<int64_t> keep, const std::string& before) {
  Json deleted;
  database_.Transact("prune the store", [&] {
    // The highest id always stays, so that none is given twice. So does what a gate is made of.
    for (const std::string kind : {"gate", "run", "campaign"}) {
      // The shards of a campaign count as one.
      const std::string_view unit = kind == "campaign" ? "iif(shards > 1, plan, id)" : "id";
      deleted[kind + "s"] = database_.Execute(
          Format("DELETE FROM {0}s WHERE {1} NOT IN (SELECT {1} FROM {0}s GROUP BY 1 "
                 "ORDER BY max(time) DESC, max(id) DESC LIMIT ?) "
                 "AND {1} IN (SELECT {1} FROM {0}s GROUP BY 1 "
                 "HAVING max(id) < (SELECT max(id) FROM {0}s) AND max(time) < ?) {2}",
                 kind, unit,
                 kind == "gate"
                     ? ""
                     : Format("AND id NOT IN (SELECT {0} FROM checks WHERE {0} NOT NULL)", kind)),
          {keep.value_or(1), before.empty() ? "~" : before});
      if (kind == "gate")
        database_.Execute("DELETE FROM checks WHERE gate NOT IN (SELECT id FROM gates)");
    }
    for (const char* table : {"ops", "frames", "precision"})
      database_.Execute(Format("DELETE FROM {} WHERE run NOT IN (SELECT id FROM runs)", table));
    database_.Execute("DELETE FROM sightings WHERE campaign NOT IN (SELECT id FROM campaigns)");
    deleted["findings"] = database_.Execute(
        "DELETE FROM findings WHERE ops IS NULL AND id NOT IN (SELECT finding FROM "
        "finding_history)");
  });
  database_.Execute("VACUUM");
  return FromJson<Totals>(deleted);
}

}  // namespace difftest::harness
