#include "harness/cli/command.h"

#include <algorithm>
#include <chrono>

#include "harness/base/text.h"
#include "harness/cli/options.h"
#include "harness/engines/live.h"
#include "harness/results/page.h"
#include "harness/runs/campaign/plan.h"
#include "ir/files/file.h"
#include "ir/format.h"
#include "reports/reports.h"

namespace difftest::harness {

const GivenWords& Invocation::Parse(const Words& shared) {
  for (const std::string& name : shared) {
    if (name == "json") {
      options_.Add("json", is_json_);
    } else {
      options_.Add(name, name == "db" ? database_ : reports_[name]);
    }
  }
  given_ = ParseOptions(options_, words_.subspan(1));
  if (given_.Has("help")) throw OptionHelp{OptionNames(options_), OptionHelpText(options_)};
  for (const auto& [name, value] : given_.options) {
    if (name == "subject" && words_[0] != "list" && words_[0] != kWorkerCommand) Trust(value);
  }
  RefuseToOverwrite(given_);
  return given_;
}

Store Invocation::ExistingStore(Access access) const {
  if (Exists(database())) return Store(database(), access);
  throw InputError(
      database(),
      "there is no store yet; `run`, `fuzz` and `gate` make one, and --db names another");
}

Id Invocation::GivenOrLatestId(Store& store) const {
  const std::optional<Id> id =
      given_.operands.empty() ? store.Latest() : Id::Parse(given_.operand("ID"));
  if (id) return *id;
  if (given_.operands.empty()) throw InputError(database(), "the store is empty");
  throw InputError(Format("'{}' is no ID; give a finding's number, or run:N, campaign:N or gate:N",
                          given_.operand()));
}

void Invocation::WriteReports(Store& store, Id id) const {
  std::string page;
  for (const auto& [kind, path] : reports_) {
    if (path.empty()) continue;
    if (page.empty()) page = Compact(PageOf(store, id, hints()));
    if (kind == "report") WriteFile(path, reports::RenderHtml(page));
    if (kind == "junit") WriteFile(path, reports::RenderJUnit(page));
    if (kind == "markdown") WriteFile(path, reports::RenderMarkdown(page));
  }
}

Host Invocation::host() {
  return {console_->executable, console_->may_fork,
          [this](const std::string& warning) { Warn(warning); },
          [this](const std::string& text) { line_.Say(text); },
          [this](const std::string& text) { line_.Show(text); }};
}

void Invocation::Warn(const std::string& warning) { line_.Say("warning: " + warning); }

void Invocation::PrintText(const std::string& text) {
  if (!is_json_) Write(Printable(text));
}

void Invocation::Write(const std::string& text) {
  line_.Clear();
  *console_->out << text << std::flush;
}

ExitStatus StatusOf(Verdict verdict) {
  if (Passes(verdict)) return ExitStatus::kAgree;
  return Fails(verdict) ? ExitStatus::kDiverge : ExitStatus::kUndecided;
}

void CheckDate(std::string_view option, const std::string& text) {
  constexpr std::string_view kForm = "0000-00-00T00:00:00Z";
  const auto fits = [](char c, char form) {
    return form == '0' ? c >= '0' && c <= '9' : c == form;
  };
  const auto exists = [&] {
    const std::string whole = text + std::string(kForm.substr(text.size()));
    const auto field = [&](size_t start) { return std::stoul(whole.substr(start, 2)); };
    const std::chrono::year_month_day date = std::chrono::year(std::stoi(whole)) /
                                             std::chrono::month(field(5)) /
                                             std::chrono::day(field(8));
    return date.ok() && field(11) < 24 && field(14) < 60 && field(17) < 60;
  };
  if (!text.empty() && (text.size() < 10 ||
                        !std::ranges::equal(text, kForm.substr(0, text.size()), fits) || !exists()))
    throw InputError(Format("--{} needs a date such as 2026-01-31, not '{}'", option, text));
}

}  // namespace difftest::harness
