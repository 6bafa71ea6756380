#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>

#include "harness/cli/commands.h"
#include "harness/cli/live_line.h"
#include "harness/faults/causes.h"
#include "harness/faults/fault.h"
#include "harness/json.h"
#include "harness/record.h"
#include "harness/text.h"

namespace difftest::harness {
namespace {

using faults::Fault;

// A case that is this small can be read at a glance.
constexpr int64_t kFewOps = 3;
constexpr int64_t kFewElements = 64;

struct Row {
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
    if (finding() == nullptr || finding()->row.empty()) return {};
    const Json detail = ParseJson(finding()->row)["detail"];
    std::vector<std::string> kinds;
    if (!detail["explanation"].is_null()) kinds.push_back(Text(detail["explanation"]["kind"]));
    for (const Json& pattern : detail["patterns"]) kinds.push_back(Text(pattern["kind"]));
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

Row Measure(const Fault& fault, const Arguments& arguments, const Console& console,
            LiveLine& line) {
  constexpr double kUsualSeconds = 60;
  CampaignOptions options = {
      .worker_command = {console.executable, std::string(kWorkerCommand), "--subject",
                         "fault:" + fault.name, "--seed", std::to_string(arguments.data.seed)},
      .workers = arguments.engine.threads,
      .cases = arguments.cases,
      .stops_at_first = !arguments.cases,
      .tries_fixed_rules = true};
  if (arguments.timeout)
    options.worker_command.push_back(Format("--timeout={}", *arguments.timeout));
  if (arguments.Has("seconds") || !arguments.cases)
    options.seconds = arguments.Has("seconds") ? arguments.seconds : kUsualSeconds;
  const auto show = [&](const CampaignResult& so_far) {
    line.Show(Format("{}: {}", fault.name, Progress(so_far)));
  };
  return {&fault, RunCampaign(options, {.progress = show}), arguments.cases.has_value()};
}

Json ToJson(const Fault& fault) {
  return {{"name", fault.name}, {"kind", fault.kind}, {"summary", fault.summary}};
}

Json ToJson(const Row& row) {
  const Finding* finding = row.finding();
  Json json = ToJson(*row.fault);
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

std::string Line(const Row& row) {
  const Json json = ToJson(row);
  const auto word = [&](std::string_view key) { return json[key] == true ? "caught" : "missed"; };
  if (row.finding() == nullptr) {
    return Format(kColumns, row.fault->name, row.result.cases, "MISSED", "", "", "", "",
                  word("assert_close"), word("nnsmith"));
  }
  return Format(kColumns, row.fault->name, json["cases"].get<int64_t>(),
                Format("{:.1f}", json["seconds"].get<double>()),
                row.is_located() ? "right" : "WRONG",
                row.diagnosis() == "wrong" ? "WRONG" : row.diagnosis(), row.finding()->ops,
                row.finding()->elements, word("assert_close"), word("nnsmith"));
}

std::string Totals(const std::vector<Row>& rows) {
  std::vector<double> times;
  for (const Row& row : rows) {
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
             count(&Row::is_located),
             count([](const Row& row) { return row.is_located() && row.is_small(); }), kFewOps,
             kFewElements, count([](const Row& row) { return row.diagnosis() == "right"; }),
             count([](const Row& row) { return row.diagnosis() == "wrong"; }),
             count([](const Row& row) { return row.IsCaughtBy(0); }),
             count([](const Row& row) { return row.IsCaughtBy(1); }));
}

void List(const std::vector<const Fault*>& chosen, bool as_json, std::ostream& out) {
  Json list = Json::array();
  for (std::string kind; const Fault* fault : chosen) {
    list.push_back(ToJson(*fault));
    if (as_json) continue;
    if (std::exchange(kind, fault->kind) != fault->kind) out << kind << "\n";
    out << Format("  {:34}{}\n", fault->name, fault->summary);
  }
  if (as_json) out << Dump({{"faults", list}});
}

}  // namespace

ExitStatus FaultsCommand(const Arguments& arguments, const Console& console) {
  const std::vector<const Fault*> chosen = Choose(arguments.operands);
  if (arguments.Has("list")) {
    List(chosen, arguments.json, *console.out);
    return ExitStatus::kAgree;
  }
  if (!arguments.json)
    *console.out << Format(kColumns, "fault", "cases", "seconds", "op", "cause", "ops", "elements",
                           "assert_close", "NNSmith")
                 << std::flush;
  std::vector<Row> rows;
  Json list = Json::array();
  for (LiveLine line(console); const Fault* fault : chosen) {
    Row row = Measure(*fault, arguments, console, line);
    line.Clear();
    if (row.result.was_interrupted) {
      Warn(console,
           {Format("interrupted, with {} left", Count(chosen.size() - rows.size(), "fault"))});
      break;
    }
    list.push_back(ToJson(row));
    if (!arguments.json) *console.out << Line(row) << std::flush;
    rows.push_back(std::move(row));
  }
  *console.out << (arguments.json
                       ? Dump({{"format", 1}, {"seed", arguments.data.seed}, {"faults", list}})
                       : Totals(rows));
  if (const auto missed = std::ranges::find(rows, nullptr, &Row::finding); missed != rows.end()) {
    const Hints hints = HintsOf(arguments, console);
    if (!arguments.json)
      *console.out << ToText({{"look longer for the first that was missed",
                               hints.Command({"fuzz", "--subject", "fault:" + missed->fault->name,
                                              "--seconds", "600", "--stop-at-first"})}});
    return ExitStatus::kDiverge;
  }
  return rows.size() == chosen.size() ? ExitStatus::kAgree : ExitStatus::kUndecided;
}

}  // namespace difftest::harness
