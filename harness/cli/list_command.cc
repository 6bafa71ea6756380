#include <algorithm>
#include <ostream>

#include "harness/cli/commands.h"
#include "harness/environment.h"
#include "harness/text.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

using Words = std::vector<std::string>;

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

const Listing& ListingOf(const Arguments& arguments) {
  const std::string name = arguments.operands.empty() ? "findings" : arguments.operand("kind");
  Words names;
  for (const Listing& listing : Listings()) {
    names.emplace_back(listing.name);
    if (listing.name != name) continue;
    for (const char* filter : {"subject", "op", "model", "cause", "verdict"}) {
      if (arguments.Has(filter) && std::ranges::count(listing.filters, filter) == 0)
        throw InputError(Format("--{} does not filter {}", filter, name));
    }
    return listing;
  }
  throw InputError(Format("there is no list of '{}'; choose from {}{}", name, Join(names),
                          Suggestion(name, names)));
}

Filter FilterOf(const Arguments& arguments, const Listing& listing) {
  constexpr int64_t kUsualLimit = 30;
  Words verdicts(kVerdictNames.begin(), kVerdictNames.end());
  if (listing.name == "gates") verdicts = {"pass", "fail"};
  const std::string verdict = arguments.Get("verdict");
  if (!verdict.empty() && std::ranges::count(verdicts, verdict) == 0)
    throw InputError(Format("--verdict needs one of {}, not '{}'{}", Join(verdicts), verdict,
                            Suggestion(verdict, verdicts)));
  const std::string resolved = arguments.Has("commit") ? GitCommit(arguments.Get("commit")) : "";
  return {arguments.Get("subject"),
          arguments.Get("model"),
          arguments.ops,
          arguments.Get("cause"),
          verdict,
          resolved.empty() ? arguments.Get("commit") : resolved,
          arguments.Get("since"),
          arguments.limit.value_or(arguments.json ? -1 : kUsualLimit)};
}

}  // namespace

ExitStatus ListCommand(const Arguments& arguments, const Console& console) {
  const Listing& listing = ListingOf(arguments);
  const Filter filter = FilterOf(arguments, listing);
  const Json items = [&] {
    Store store(ExistingStore(arguments), Access::kRead);
    return listing.name == "commits"
               ? store.Commits(filter)
               : store.List(static_cast<Id::Kind>(&listing - Listings().data()), filter);
  }();
  if (arguments.json) {
    *console.out << Dump({{"format", 1}, {listing.name, items}});
    return ExitStatus::kAgree;
  }
  std::vector<Words> rows = {listing.heading};
  std::ranges::transform(items, std::back_inserter(rows), listing.cells);
  std::string text =
      items.empty()
          ? Format(
                "No {}{} in {}.\n", listing.name,
                arguments.options.size() > (arguments.Has("db") ? 1U : 0U) ? " of that kind" : "",
                arguments.database)
          : Table(rows);
  if (std::ssize(items) == filter.limit && !arguments.limit)
    text += "There may be more; --limit N shows them.\n";
  if (!items.empty() && listing.name == "findings")
    text += "\n" +
            ToText({{"see the latest", HintsOf(arguments, console).Command({"show", rows[1][0]})}});
  *console.out << Printable(text);
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
