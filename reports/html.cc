#include <algorithm>
#include <format>
#include <inja/inja.hpp>
#include <nlohmann/json.hpp>

#include "reports/json.h"
#include "reports/layout.h"
#include "reports/reports.h"

namespace difftest::reports {
namespace {

const std::map<std::string_view, std::string_view>& Assets() {
  static const std::map<std::string_view, std::string_view> kAssets = {
#include "embedded/assets.inc"
  };
  return kAssets;
}

// NaN and infinity come as text.
Json Digits(const Json& number, int count) {
  if (!number.is_number()) return number.is_null() ? "" : number;
  return std::format("{:.{}g}", number.get<double>(), count);
}

Json Clauses(const Json& cause) {
  const std::string text = cause.is_null() ? "" : cause;
  Json clauses = Json::array();
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 2) {
    end = text.find("; ", start);
    clauses.push_back(text.substr(start, end - start));
  }
  return clauses;
}

// In an ONNX file, a node's name stands where a line would.
std::string PlaceOf(const Json& row) {
  const std::string origin = row.value("origin", Json()).is_null() ? "" : row["origin"];
  if (row["op"].get<std::string>().starts_with("onnx.") && !origin.empty()) return "node " + origin;
  return std::format("line {}{}{}", row["line"].dump(), origin.empty() ? "" : ", in ", origin);
}

void AddFunctions(inja::Environment& environment) {
  using inja::Arguments;
  // What stands for a NaN or a wrong shape, where a finite ratio is needed.
  constexpr double kEndlessRatio = 1e30;  // The judge's kLargestRatio.
  environment.add_callback("digits", 2, [](Arguments& x) { return Digits(*x[0], *x[1]); });
  environment.add_callback("ratio", 1, [](Arguments& x) {
    return *x[0] == kEndlessRatio ? Json("∞") : Digits(*x[0], 3);
  });
  environment.add_callback("fixed", 2, [](Arguments& x) {
    return std::format("{:.{}f}", x[0]->get<double>(), x[1]->get<int>());
  });
  environment.add_callback("decibels", 1, [](Arguments& x) -> Json {
    if (x[0]->is_number()) return std::format("{:.1f}", x[0]->get<double>());
    if (x[0]->is_null()) return "";
    return *x[0] == "inf" ? "∞" : "−∞";
  });
  environment.add_callback("percent", 1, [](Arguments& x) {
    return x[0]->is_null() ? "" : std::format("{:.3g}%", 100 * x[0]->get<double>());
  });
  environment.add_callback("place", 1, [](Arguments& x) { return PlaceOf(*x[0]); });
  environment.add_callback("count", 2, [](Arguments& x) {
    return std::format("{} {}{}", x[0]->dump(), x[1]->get<std::string>(), *x[0] == 1 ? "" : "s");
  });
  environment.add_callback("prefix", 2, [](Arguments& x) {
    return x[0]->is_null() ? "" : x[0]->get<std::string>().substr(0, *x[1]);
  });
  environment.add_callback("clauses_of", 1, [](Arguments& x) { return Clauses(*x[0]); });
  environment.add_callback("origin_of", 1, [](Arguments& x) {
    Json origin;
    for (const char* field : {"cpu", "git_commit", "time", "difftest_version"})
      origin[field] = x[0]->at(field);
    return origin;
  });
}

std::string Render(const Json& page) {
  inja::Environment environment;
  environment.set_html_autoescape(true);

  AddFunctions(environment);
  // The style and the script are templates too, since only a template's own text is not escaped.
  environment.set_search_included_templates_in_files(false);
  environment.set_include_callback([&](const auto& /*folder*/, const std::string& name) {
    return environment.parse(Assets().at(name));
  });
  return environment.render(Assets().at("page.html"), page);
}

}  // namespace

std::string RenderHtml(std::string_view page_json) {
  Json page = Json::parse(page_json);
  AddLayout(page);
  return Render(page);
}

std::string RenderComparison(std::string_view comparison_json) {
  return Render(LaidComparison(Json::parse(comparison_json)));
}

}  // namespace difftest::reports
