// The two reports that CI services read: JUnit XML and Markdown.

#include <algorithm>
#include <cctype>
#include <format>
#include <nlohmann/json.hpp>

#include "reports/reports.h"

namespace difftest::reports {
namespace {

using Json = nlohmann::json;

std::string Text(const Json& json) {
  if (json.is_null()) return "";
  return json.is_string() ? json.get<std::string>() : json.dump();
}

bool Passes(const Json& check) { return check["status"] == "pass" || check["status"] == "known"; }

// XML cannot hold control characters, even as references, nor U+FFFE and U+FFFF.
std::string Xml(std::string text) {
  for (const std::string_view forbidden : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (size_t at = 0; (at = text.find(forbidden)) != std::string::npos;)
      text.replace(at, forbidden.size(), "?");
  }
  std::string escaped;
  for (const unsigned char c : text) {
    if (std::string_view("&<>\"'\n\t").find(static_cast<char>(c)) != std::string_view::npos) {
      escaped += std::format("&#{};", static_cast<int>(c));
    } else {
      escaped += c < ' ' ? '?' : static_cast<char>(c);
    }
  }
  return escaped;
}

std::string TestCase(const Json& check, const Json& page) {
  const std::string status = check["status"];
  const std::string name =
      Text(check["name"]) +
      (check["finding"].is_null() || check["kind"] != "model"
           ? ""
           : ": " + Text(check["message"]).substr(0, Text(check["message"]).find(" at line")));
  const std::string head =
      std::format(R"(    <testcase classname="difftest.{}" name="{}" time="{:.3f}")",
                  Xml(check["kind"]), Xml(name), check["seconds"].get<double>());
  if (status == "pass") return head + "/>\n";
  std::string body = Text(check["message"]) + "\nTo repeat it: " + Text(page["repeat"]);
  if (!check["next"].is_null())
    body +=
        std::format("\nTo {}: {}", Text(check["next"]["purpose"]), Text(check["next"]["command"]));
  const char* tag = status == "error" ? "error" : "failure";
  const std::string inside =
      status == "known"
          ? std::format(R"(<skipped message="{}"/>)", Xml("known: " + Text(check["reason"])))
          : std::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", tag, Xml(status),
                        Xml(check["message"]), Xml(body));
  return std::format("{}>\n      {}\n    </testcase>\n", head, inside);
}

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

std::string RenderJUnit(std::string_view page_json) {
  const Json page = Json::parse(page_json);
  const Json& checks = page["checks"];
  const auto count = [&](const char* status) {
    return std::ranges::count_if(checks,
                                 [&](const Json& check) { return check["status"] == status; });
  };
  std::string cases;
  double seconds = 0;
  for (const Json& check : checks) {
    cases += TestCase(check, page);
    seconds += check["seconds"].get<double>();
  }
  const std::string totals = std::format(
      R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")", checks.size(),
      std::ssize(checks) - count("pass") - count("known") - count("error"), count("error"),
      count("known"), seconds);
  return std::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="difftest" {0}>
  <testsuite name="{1}" timestamp="{2}" {0}>
{3}  </testsuite>
</testsuites>
)",
                     totals,
                     Xml(std::format("{} of {}", Text(page["kind"]), Text(page["subject"]))),
                     Xml(Text(page["record"]["time"]).substr(0, 19)), cases);
}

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
