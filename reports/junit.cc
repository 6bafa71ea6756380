#include <algorithm>
#include <format>

#include "reports/json.h"
#include "reports/reports.h"

namespace difftest::reports {
namespace {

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

// A CI service follows a test by its name, which so has the op but neither its place nor its
// figures.
std::string NameOf(const Json& check) {
  if (check["finding"].is_null() || check["kind"] != "model") return Text(check["name"]);
  const std::string message = Text(check["message"]);
  return Text(check["name"]) + ": " +
         message.substr(0, std::min(message.find(" at line "), message.find(" at node ")));
}

std::string TestCase(const Json& check, const Json& page) {
  const std::string status = check["status"];
  const std::string head =
      std::format(R"(    <testcase classname="difftest.{}" name="{}" time="{:.3f}")",
                  Xml(check["kind"]), Xml(NameOf(check)), check["seconds"].get<double>());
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
  const std::string totals =
      std::format(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")", checks.size(),
                  std::ssize(checks) - count("pass") - count("known") - count("error"),
                  count("error"), seconds);
  // Jenkins xUnit's schema has `skipped` for a suite only.
  return std::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="difftest" {0}>
  <testsuite name="{1}" timestamp="{2}" {0} skipped="{4}">
{3}  </testsuite>
</testsuites>
)",
                     totals,
                     Xml(std::format("{} of {}", Text(page["kind"]), Text(page["subject"]))),
                     Xml(Text(page["record"]["time"]).substr(0, 19)), cases, count("known"));
}

}  // namespace difftest::reports
