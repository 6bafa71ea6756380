#include <algorithm>

#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Every column but the last is padded.
std::string Table(const std::vector<Words>& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const Words& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Words& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) text += Format("{:{}}", row[i], widths[i] + 2);
    text += row.back() + "\n";
  }
  return text;
}

std::string When(const Json& time) { return Join(Split(Text(time).substr(0, 16), 'T'), " "); }

std::string ShortCommit(const Json& row) {
  return row["git_commit"].is_null() ? "-" : Text(row["git_commit"]).substr(0, 7);
}

struct Listing {
  std::string_view name;
  std::vector<std::string_view> filters;  // Besides --commit and --since.
  Words heading;
  Words (*cells)(const Json&);
};

// In the order of Id::Kind, and then commits.
const std::vector<Listing>& Listings() {
  static const std::vector<Listing> kListings = {
      {"findings",
       {"subject", "op", "model", "cause", "verdict"},
       {"id", "last seen", "subject", "in", "op", "dtype", "seen", "case", "cause"},
       [](const Json& x) -> Words {
         const std::filesystem::path model = Text(x["model"]);
         return {Text(x["id"]),
                 When(x["time"]),
                 Text(x["subject"]),
                 model.empty()
                     ? "fuzzing"
                     : (model.stem() == "case" ? model.parent_path() : model).filename().string(),
                 Text(x["op"]),
                 Text(x["dtype"]),
                 Text(x["count"]),
                 x["ops"].is_null() ? "-" : Count(x["ops"], "op"),
                 Split(Text(x["cause"]), ';')[0]};
       }},
      {"runs",
       {"subject", "model", "verdict"},
       {"id", "time", "commit", "verdict", "subject", "model"},
       [](const Json& x) -> Words {
         return {"run:" + Text(x["id"]),
                 When(x["time"]),
                 ShortCommit(x),
                 Text(x["verdict"]),
                 Text(x["subject"]),
                 Text(x["model"]) + (x["dtype"].is_null() ? "" : " in " + Text(x["dtype"]))};
       }},
      {"campaigns",
       {"subject", "model", "verdict"},
       {"id", "time", "commit", "verdict", "subject", "seed", "shard", "cases", "findings"},
       [](const Json& x) -> Words {
         return {"campaign:" + Text(x["id"]),
                 When(x["time"]),
                 ShortCommit(x),
                 x["verdict"].is_null() ? "unfinished" : Text(x["verdict"]),
                 Text(x["subject"]),
                 Text(x["seed"]),
                 x["shards"] == 1 ? "" : Format("{}/{}", Text(x["shard"]), Text(x["shards"])),
                 Text(x["cases"]),
                 Text(x["findings"])};
       }},
      {"gates",
       {"subject", "verdict"},
       {"id", "time", "commit", "verdict", "subject", "checks", "failing", "config"},
       [](const Json& x) -> Words {
         return {"gate:" + Text(x["id"]), When(x["time"]),    ShortCommit(x),
                 Text(x["verdict"]),      Text(x["subject"]), Text(x["checks"]),
                 Text(x["failures"]),     Text(x["config"])};
       }},
      {"commits",
       {},
       {"commit", "last time", "runs", "campaigns", "failing"},
       [](const Json& x) -> Words {
         return {ShortCommit(x), When(x["last_time"]), Text(x["runs"]), Text(x["campaigns"]),
                 Text(x["failures"])};
       }}};
  return kListings;
}

const Listing& ListingOf(const GivenWords& given) {
  const std::string name = given.operands.empty() ? "findings" : given.operand("kind");
  Words names;
  for (const Listing& listing : Listings()) {
    names.emplace_back(listing.name);
    if (listing.name != name) continue;
    for (const char* filter : {"subject", "op", "model", "cause", "verdict"}) {
      if (given.Has(filter) && std::ranges::count(listing.filters, filter) == 0)
        throw InputError(Format("--{} does not filter {}", filter, name));
    }
    return listing;
  }
  throw InputError(Format("there is no list of '{}'; choose from {}{}", name, Join(names),
                          Suggestion(name, names)));
}

void CompleteFilter(Filter& filter, const Listing& listing) {
  CheckDate("since", filter.since);
  const Words verdicts = listing.name == "gates"
                             ? Words{"pass", "fail"}
                             : Words(kVerdictNames.begin(), kVerdictNames.end());
  if (!filter.verdict.empty() && std::ranges::count(verdicts, filter.verdict) == 0)
    throw InputError(Format("--verdict needs one of {}, not '{}'{}", Join(verdicts), filter.verdict,
                            Suggestion(filter.verdict, verdicts)));
  if (const std::string hash = filter.commit.empty() ? "" : GitCommit(filter.commit); !hash.empty())
    filter.commit = hash;
  filter.ops = SplitAll(filter.ops);
}

}  // namespace

ExitStatus ListCommand(Invocation& cli) {
  constexpr int64_t kUsualLimit = 30;
  Filter filter;
  std::optional<int64_t> limit;
  cli.options().Add("subject", filter.subject);
  cli.options().Add("op", filter.ops);
  cli.options().Add("model", filter.model);
  cli.options().Add("cause", filter.cause);
  cli.options().Add("verdict", filter.verdict);
  cli.options().Add("commit", filter.commit);
  cli.options().Add("since", filter.since);
  cli.options().Add("limit", limit, 1, 1'000'000'000);
  const GivenWords& given = cli.Parse({"db", "json"});

  const Listing& listing = ListingOf(given);
  CompleteFilter(filter, listing);
  filter.limit = limit.value_or(cli.is_json() ? -1 : kUsualLimit);
  const Json items = listing.name == "commits"
                         ? cli.ExistingStore(Access::kRead).Commits(filter)
                         : cli.ExistingStore(Access::kRead)
                               .List(static_cast<Id::Kind>(&listing - Listings().data()), filter);
  std::vector<Words> rows = {listing.heading};
  std::ranges::transform(items, std::back_inserter(rows), listing.cells);
  const bool is_filtered = given.options.size() > (given.Has("db") ? 1U : 0U);
  std::string text = items.empty() ? Format("No {}{} in {}.\n", listing.name,
                                            is_filtered ? " of that kind" : "", cli.database())
                                   : Table(rows);
  if (std::ssize(items) == filter.limit && !limit)
    text += "There may be more; --limit N shows them.\n";
  if (!items.empty() && listing.name == "findings")
    text += "\n" + ToText({{"see the latest", cli.hints().Command({"show", rows[1][0]})}});
  cli.Print(Json{{"format", 1}, {listing.name, items}}, Printable(text));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
