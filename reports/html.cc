#include "reports/html.h"

#include <algorithm>
#include <format>
#include <inja/inja.hpp>
#include <nlohmann/json.hpp>

namespace difftest::reports {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kPage =
#include "embedded/run.html.inc"
    ;
constexpr std::string_view kStyle =
#include "embedded/run.css.inc"
    ;
constexpr std::string_view kScript =
#include "embedded/run.js.inc"
    ;

// digits(number, count). NaN and infinity come as text.
Json Digits(const inja::Arguments& arguments) {
  const Json& number = *arguments.at(0);
  if (!number.is_number()) return number.is_null() ? "" : number;
  return std::format("{:.{}g}", number.get<double>(), arguments.at(1)->get<int>());
}

}  // namespace

std::string RenderHtml(std::string_view run_json) {
  Json run = Json::parse(run_json);
  const Json& ops = run.at("ops");
  const auto failure = std::ranges::find_if(ops, [](const Json& op) {
    return op.at("verdict") == "diverge" || op.at("verdict") == "crash";
  });
  const auto position = std::distance(ops.begin(), failure);
  Json first = failure == ops.end() ? Json() : *failure;
  Json members = Json::array();
  for (const Json& op : ops) {
    if (!first.is_null() && op.at("region") == first.at("value") &&
        op.at("function") == first.at("function"))
      members.push_back(op);
  }
  const Json precision = run.value("precision", Json::array());
  const auto overflow =
      std::ranges::find_if(precision, [](const Json& row) { return row.at("overflowed") == true; });
  run["overflow"] = overflow == precision.end() ? Json() : *overflow;
  run["first_region"] = std::move(members);
  run["first"] = std::move(first);
  run["first_position"] = position;

  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.add_callback("digits", 2, Digits);
  // Included as templates, because only a template's own text escapes the escaping.
  environment.include_template("style", environment.parse(kStyle));
  environment.include_template("script", environment.parse(kScript));
  environment.set_search_included_templates_in_files(false);
  return environment.render(kPage, run);
}

}  // namespace difftest::reports
