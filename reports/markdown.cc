#include <algorithm>
#include <format>

#include "reports/json.h"
#include "reports/reports.h"

namespace difftest::reports {
namespace {

bool Passes(const Json& check) { return check["status"] == "pass" || check["status"] == "known"; }

// On one line, and as nothing but text: no markup, no link and no mention.
std::string Plain(const Json& json) {
  std::string escaped;
  for (const unsigned char c : Text(json)) {
    if (std::string_view("\\`*_[]<>|&~#!$").find(static_cast<char>(c)) != std::string_view::npos)
      escaped += '\\';
    escaped += c < ' ' ? ' ' : static_cast<char>(c);
    const bool would_link = c == '@' || escaped.ends_with(":/") || escaped.ends_with("www");
    if (would_link) escaped += "&#8203;";
  }
  return escaped;
}

// Its fence is longer than any run of backticks in it.
std::string Fenced(const std::string& command) {
  std::string fence = "```";
  while (command.find(fence) != std::string::npos) fence += '`';
  return std::format("{0}sh\n{1}\n{0}\n", fence, command);
}

std::string Failures(const Json& page, const std::vector<Json>& failing) {
  constexpr size_t kMost = 20;
  std::string text = "\n| Status | Where | What |\n|---|---|---|\n";
  for (size_t i = 0; i < std::min(failing.size(), kMost); ++i) {
    const Json& check = failing[i];
    text += std::format(
        "| **{}** | {} {}{} | {} |\n", Plain(check["status"]), Plain(check["kind"]),
        Plain(check["name"]),
        check["finding"].is_null() ? "" : std::format(" (finding {})", Text(check["finding"])),
        Plain(check["message"]));
  }
  if (failing.size() > kMost)
    text += std::format("\nAnd {} more, in the HTML report.\n", failing.size() - kMost);
  text += "\nTo repeat this on your machine, and get the next command for each:\n\n" +
          Fenced(page["repeat"]);
  const auto next =
      std::ranges::find_if(failing, [](const Json& check) { return !check["next"].is_null(); });
  if (next == failing.end()) return text;
  return text + std::format("\nOr, with this job's store, to take the first and {}:\n\n{}",
                            Plain((*next)["next"]["purpose"]), Fenced((*next)["next"]["command"]));
}

}  // namespace

std::string RenderMarkdown(std::string_view page_json) {
  const Json page = Json::parse(page_json);
  const Json& record = page["record"];
  std::vector<Json> failing;
  std::string known;
  for (const Json& check : page["checks"]) {
    if (!Passes(check)) failing.push_back(check);
    if (check["status"] == "known")
      known += std::format("- {} {}: {}\n", Plain(check["kind"]), Plain(check["name"]),
                           Plain(check["reason"]));
  }
  const std::string commit = Text(record["git_commit"]).substr(0, 7);
  std::string text = std::format(
      "## difftest {}: {}\n\n{} of {} checks fail, for {} against LibTorch {}{}.\n",
      Plain(page["kind"]), record["verdict"].is_null() ? "unfinished" : Plain(record["verdict"]),
      failing.size(), page["checks"].size(), Plain(page["subject"]),
      Plain(record["libtorch_version"]), commit.empty() ? "" : " at " + Plain(commit));
  if (!failing.empty()) text += Failures(page, failing);
  if (!known.empty()) text += "\n### Known divergences\n\n" + known;
  if (!record["tolerances"].empty()) text += "\n### Plain tolerances\n\n";
  for (const Json& rule : record["tolerances"]) {
    text +=
        std::format("- Op {} at rtol {:g} and atol {:g}: {}\n", Plain(rule["op"]),
                    rule["rtol"].get<double>(), rule["atol"].get<double>(), Plain(rule["reason"]));
  }
  return text;
}

}  // namespace difftest::reports
