#include <algorithm>

#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/engines/faults/fault.h"
#include "harness/runs/campaign/plan.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using faults::Fault;

// A case that is this small can be read at a glance.
constexpr int64_t kFewOps = 3;
constexpr int64_t kFewElements = 64;

struct FaultResult {
  const Fault* fault;
  CampaignResult result;
  bool runs_all_cases;

  // That of the first case that failed.
  const Finding* finding() const {
    const auto found =
        std::ranges::find(result.findings, result.first_failure, &Finding::first_case);
    return found == result.findings.end() ? nullptr : &*found;
  }

  bool is_located() const { return finding() != nullptr && fault->Concerns(finding()->op); }

  // The kinds of its explanation and its patterns.
  std::vector<std::string> notes() const {
    if (finding() == nullptr) return {};
    const Diagnosis found = finding()->row.value_or(OpResult()).detail.value_or(Detail()).diagnosis;
    std::vector<std::string> kinds;
    if (found.explanation) kinds.push_back(found.explanation->kind);
    for (const Note& pattern : found.patterns) kinds.push_back(pattern.kind);
    return kinds;
  }

  std::string_view diagnosis() const {
    const std::vector<std::string> kinds = notes();
    const auto is_right = [&](const std::string& kind) {
      return faults::IsRightCause(*fault, kind);
    };
    if (kinds.empty()) return "none";
    return std::ranges::all_of(kinds, is_right) ? "right" : "wrong";
  }

  bool is_small() const {
    return finding() != nullptr && finding()->ops <= kFewOps &&
           finding()->elements <= std::max(kFewElements, fault->least_elements);
  }

  // Another worker may have been a few cases past our first catch, and those do not count.
  bool IsCaughtBy(size_t rule) const {
    const std::optional<int64_t> first = result.first_catches.at(rule);
    return first && (runs_all_cases || !result.first_failure || first <= result.first_failure);
  }
};

std::vector<const Fault*> Choose(const std::vector<std::string>& wanted) {
  std::vector<const Fault*> chosen;
  for (const std::string& word : wanted) {
    if (std::ranges::count(faults::All(), word, &Fault::kind) == 0) faults::Find(word);
  }
  for (const Fault& fault : faults::All()) {
    if (wanted.empty() ||
        std::ranges::count(wanted, fault.name) + std::ranges::count(wanted, fault.kind) > 0)
      chosen.push_back(&fault);
  }
  return chosen;
}

Json AsJson(const Fault& fault) {
  return {{"name", fault.name}, {"kind", fault.kind}, {"summary", fault.summary}};
}

Json AsJson(const FaultResult& row) {
  const Finding* finding = row.finding();
  Json json = AsJson(*row.fault);
  json.update({{"caught", finding != nullptr},
               {"cases", finding != nullptr ? finding->first_case + 1 : row.result.cases},
               {"seconds", row.result.first_failure_seconds.value_or(row.result.seconds)},
               {"located", row.is_located()},
               {"op", finding != nullptr ? Json(finding->op) : Json()},
               {"ops", finding != nullptr ? Json(finding->ops) : Json()},
               {"elements", finding != nullptr ? Json(finding->elements) : Json()},
               {"small", row.is_small()},
               {"cause", finding != nullptr ? Json(finding->cause) : Json()},
               {"notes", row.notes()},
               {"diagnosis", row.diagnosis()}});
  for (size_t rule = 0; rule < kFixedRules.size(); ++rule)
    json[kFixedRules.at(rule)] = row.IsCaughtBy(rule);
  return json;
}

constexpr std::string_view kColumns = "{:32}{:>6}{:>8}  {:6}{:6}{:>3}{:>9}  {:13}{}\n";

std::string FaultLine(const FaultResult& row) {
  const auto word = [&](size_t rule) { return row.IsCaughtBy(rule) ? "caught" : "missed"; };
  const Finding* finding = row.finding();
  if (finding == nullptr)
    return Format(kColumns, row.fault->name, row.result.cases, "MISSED", "", "", "", "", word(0),
                  word(1));
  return Format(kColumns, row.fault->name, finding->first_case + 1,
                Format("{:.1f}", row.result.first_failure_seconds.value_or(row.result.seconds)),
                row.is_located() ? "right" : "WRONG",
                row.diagnosis() == "wrong" ? "WRONG" : row.diagnosis(), finding->ops,
                finding->elements, word(0), word(1));
}

std::string DescribeTotals(const std::vector<FaultResult>& rows) {
  std::vector<double> times;
  for (const FaultResult& row : rows) {
    if (row.finding() != nullptr) times.push_back(row.result.first_failure_seconds.value_or(0));
  }
  std::ranges::sort(times);
  const auto count = [&](const auto& holds) { return std::ranges::count_if(rows, holds); };
  std::string text = Format("\nCaught {} of {}", times.size(), Count(rows.size(), "fault"));
  if (!times.empty())
    text += Format(", the median in {:.1f} s and the slowest in {:.1f} s", times[times.size() / 2],
                   times.back());
  return text +
         Format(
             ".\nThe right op was named for {}, and {} of those shrank to at most {} ops and {} "
             "elements or the least they need.\n"
             "The cause or the pattern was right for {} and wrong for {}.\n"
             "On the same cases, assert_close's rule caught {} and NNSmith's {}.\n",
             count(&FaultResult::is_located),
             count([](const FaultResult& row) { return row.is_located() && row.is_small(); }),
             kFewOps, kFewElements,
             count([](const FaultResult& row) { return row.diagnosis() == "right"; }),
             count([](const FaultResult& row) { return row.diagnosis() == "wrong"; }),
             count([](const FaultResult& row) { return row.IsCaughtBy(0); }),
             count([](const FaultResult& row) { return row.IsCaughtBy(1); }));
}

ExitStatus ListFaults(Invocation& cli, const std::vector<const Fault*>& chosen) {
  Json list = Json::array();
  std::string text;
  for (std::string kind; const Fault* fault : chosen) {
    list.push_back(AsJson(*fault));
    if (std::exchange(kind, fault->kind) != fault->kind) text += kind + "\n";
    text += Format("  {:34}{}\n", fault->name, fault->summary);
  }
  cli.Print(Json{{"faults", list}}, text);
  return ExitStatus::kAgree;
}

FaultResult Measure(const Fault& fault, FuzzRecipe recipe, const Host& host) {
  constexpr double kUsualSeconds = 60;
  recipe.subject.given_name = "fault:" + fault.name;
  recipe.stops_at_first = !recipe.cases;
  if (!recipe.seconds && !recipe.cases) recipe.seconds = kUsualSeconds;
  CampaignOptions options = OptionsOf(recipe, host);
  options.tries_fixed_rules = true;
  const auto show = [&](const CampaignResult& so_far) {
    host.show_progress(Format("{}: {}", fault.name, Progress(so_far)));
  };
  return {&fault, RunCampaign(options, {.progress = show}), recipe.cases.has_value()};
}

}  // namespace

ExitStatus FaultsCommand(Invocation& cli) {
  FuzzRecipe recipe;
  bool only_lists = false;
  cli.options().Add("cases", recipe.cases, 1, kMostCases);
  cli.options().Add("seed", recipe.data.seed, 0, kLargestSeed);
  cli.options().Add("threads", recipe.subject.threads, 1, kMaxThreads);
  cli.options().Add("timeout", recipe.subject.timeout, 0.1, kMostSeconds);
  cli.options().Add("seconds", recipe.seconds, 0, kMostSeconds);
  cli.options().Add("list", only_lists);
  const GivenWords& given = cli.Parse({"json"});

  const std::vector<const Fault*> chosen = Choose(given.operands);
  if (only_lists) return ListFaults(cli, chosen);
  cli.PrintText(Format(kColumns, "fault", "cases", "seconds", "op", "cause", "ops", "elements",
                       "assert_close", "NNSmith"));
  std::vector<FaultResult> rows;
  Json list = Json::array();
  for (const Fault* fault : chosen) {
    FaultResult row = Measure(*fault, recipe, cli.host());
    if (row.result.was_interrupted) {
      cli.Warn(Format("interrupted, with {} left", Count(chosen.size() - rows.size(), "fault")));
      break;
    }
    list.push_back(AsJson(row));
    cli.PrintText(FaultLine(row));
    rows.push_back(std::move(row));
  }
  cli.Print(Json{{"format", 1}, {"seed", recipe.data.seed.value_or(0)}, {"faults", list}},
            DescribeTotals(rows));
  if (const auto missed = std::ranges::find(rows, nullptr, &FaultResult::finding);
      missed != rows.end()) {
    cli.PrintText(ToText({{"look longer for the first that was missed",
                           cli.hints().Command({"fuzz", "--subject", "fault:" + missed->fault->name,
                                                "--seconds", "600", "--stop-at-first"})}}));
    return ExitStatus::kDiverge;
  }
  return rows.size() == chosen.size() ? ExitStatus::kAgree : ExitStatus::kUndecided;
}

}  // namespace difftest::harness
