// The commands that work on the store as a whole: list, diff, report and prune.

#include <algorithm>
#include <ostream>

#include <array>
#include <ranges>
#include "harness/cli/commands.h"
#include "harness/environment.h"
#include "harness/text.h"
#include "harness/triage/diff.h"
#include "harness/triage/page.h"
#include "ir/error.h"
#include "ir/files/file.h"
#include "reports/reports.h"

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
       {"id", "time", "commit", "verdict", "subject", "seed", "cases", "findings"},
       [](const Json& x) -> Words {
         return {"campaign:" + Text(x["id"]),
                 When(x["time"]),
                 ShortCommit(x),
                 x["verdict"].is_null() ? "unfinished" : Text(x["verdict"]),
                 Text(x["subject"]),
                 Text(x["seed"]),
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

std::string State(const Json& state) {
  if (state.is_null()) return "not run";
  return Text(state["verdict"]) +
         (state["ratio"].is_null() ? "" : Format(" ({:.2g})", NumberOf(state["ratio"])));
}

std::string Changes(std::string_view heading, const Json& changes) {
  constexpr size_t kMost = 10;
  if (changes.empty()) return "";
  std::string text = Format("\n{}:\n", heading);
  for (size_t i = 0; i < std::min(changes.size(), kMost); ++i) {
    const Json& x = changes[i];
    if (x.contains("why")) {
      text += Format("  {}: {}\n", Text(x["what"]), Text(x["why"]));
      continue;
    }
    text += x["model"].is_null()
                ? Format("  fuzzing: {}", Text(x["title"]))
                : Format("  {}:{}: %{} = {}: {} -> {}", Text(x["model"]), Text(x["line"]),
                         Text(x["value"]), Text(x["op"]), State(x["before"]), State(x["after"]));
    text += x["finding"].is_null() ? "\n" : Format(", finding {}\n", Text(x["finding"]));
    if (!x["cause"].is_null()) text += Format("    {}\n", Split(Text(x["cause"]), ';')[0]);
  }
  return changes.size() > kMost
             ? text + Format("  and {} more; --json lists them all\n", changes.size() - kMost)
             : text;
}

}  // namespace

std::string ExistingStore(const Arguments& arguments) {
  std::error_code ignored;
  if (std::filesystem::exists(arguments.database, ignored)) return arguments.database;
  throw InputError(
      arguments.database,
      "there is no store yet; `run`, `fuzz` and `gate` make one, and --db names another");
}

Id IdOf(const std::string& text) {
  if (const std::optional<Id> id = Id::Parse(text)) return *id;
  throw InputError(
      Format("'{}' is no ID; give a finding's number, or run:N, campaign:N or gate:N", text));
}

std::map<std::string, std::string> ReportPaths(const Arguments& arguments) {
  std::map<std::string, std::string> paths;
  for (const char* option : {"report", "junit", "markdown"}) {
    if (!arguments.Has(option)) continue;
    const std::string path = arguments.Get(option);
    if (std::ranges::count(paths | std::views::values, path) > 0)
      throw InputError(path, "two reports cannot share a file");
    paths[option] = path;
    // A slip such as `--report model.mlir` must not cost the user a file.
    constexpr std::array kSources = {".mlir", ".mil", ".toml",  ".safetensors",
                                     ".npz",  ".bin", ".sqlite"};
    std::error_code ignored;
    const auto is_it = [&](const std::string& source) {
      return std::filesystem::weakly_canonical(path, ignored) ==
             std::filesystem::weakly_canonical(source, ignored);
    };
    if (is_it(arguments.database) || is_it(arguments.Get("config")) ||
        std::ranges::any_of(arguments.operands, is_it) ||
        std::ranges::count(kSources, std::filesystem::path(path).extension()) > 0)
      throw InputError(path, "that is a file to read, and a report will not overwrite it");
  }
  return paths;
}

void WriteReports(Store& store, Id id, const Hints& hints,
                  const std::map<std::string, std::string>& paths) {
  if (paths.empty()) return;
  const std::string page = Compact(PageOf(store, id, hints));
  for (const auto& [option, path] : paths) {
    if (option == "report") WriteFile(path, reports::RenderHtml(page));
    if (option == "junit") WriteFile(path, reports::RenderJUnit(page));
    if (option == "markdown") WriteFile(path, reports::RenderMarkdown(page));
  }
}

ExitStatus ListCommand(const Arguments& arguments, const Console& console) {
  const Listing& listing = ListingOf(arguments);
  const Filter filter = FilterOf(arguments, listing);
  Store store(ExistingStore(arguments));
  const Json items = listing.name == "commits"
                         ? store.Commits(filter)
                         : store.List(static_cast<Id::Kind>(&listing - Listings().data()), filter);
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

ExitStatus DiffCommand(const Arguments& arguments, const Console& console) {
  if (arguments.operands.size() != 2)
    throw InputError(Format("give two runs, campaigns, gates or commits, not {}; see --help",
                            Abridge(arguments.operands)));
  Store store(ExistingStore(arguments));
  const Json diff = Diff(store, arguments.operands[0], arguments.operands[1]);
  const bool is_void = diff["compared"] == 0 && diff["new"].empty() && diff["fixed"].empty();
  std::string text = Format("From {} to {}: {}\n", Text(diff["before"]), Text(diff["after"]),
                            is_void ? "they have nothing in common"
                                    : Format("{} new, {} fixed, {} worse", diff["new"].size(),
                                             diff["fixed"].size(), diff["worse"].size()));
  text += Changes("New", diff["new"]) + Changes("Worse", diff["worse"]) +
          Changes("Fixed", diff["fixed"]) + Changes("Not compared", diff["not_compared"]);
  if (!diff["new"].empty())
    text +=
        "\n" +
        ToText({{"see the first",
                 HintsOf(arguments, console).Command({"show", Text(diff["new"][0]["finding"])})}});
  *console.out << (arguments.json ? Dump(diff) : Printable(text));
  if (!diff["new"].empty() || !diff["worse"].empty()) return ExitStatus::kDiverge;
  return is_void ? ExitStatus::kUndecided : ExitStatus::kAgree;
}

ExitStatus ReportCommand(const Arguments& arguments, const Console& console) {
  Store store(ExistingStore(arguments));
  const std::optional<Id> id =
      arguments.operands.empty() ? store.Latest() : IdOf(arguments.operand("ID"));
  if (!id) throw InputError(arguments.database, "the store is empty");
  std::map<std::string, std::string> paths = ReportPaths(arguments);
  if (paths.empty()) paths["report"] = "report.html";
  WriteReports(store, *id, HintsOf(arguments, console), paths);
  for (const auto& [option, path] : paths)
    *console.out << Printable(Format("Wrote {} from {} {}.\n", path, id->noun(), id->number));
  return ExitStatus::kAgree;
}

ExitStatus PruneCommand(const Arguments& arguments, const Console& console) {
  if ((!arguments.keep && !arguments.Has("before")) || !arguments.operands.empty())
    throw InputError("say what to delete, with --keep N, --before DATE or both; see --help");
  const Json deleted =
      Store(ExistingStore(arguments)).Prune(arguments.keep, arguments.Get("before"));
  *console.out << (arguments.json
                       ? Dump({{"format", 1}, {"deleted", deleted}})
                       : Format("Deleted {}, {}, {} and {}.\n", Count(deleted["runs"], "run"),
                                Count(deleted["campaigns"], "campaign"),
                                Count(deleted["gates"], "gate"),
                                Count(deleted["findings"], "finding")));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
