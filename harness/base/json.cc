#include "harness/base/json.h"

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "ir/format.h"

namespace difftest::harness {

std::string Dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string Compact(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json ParseJson(std::string_view text) { return Json::parse(text); }

std::string Text(const Json& json) {
  if (json.is_null()) return "";
  return json.is_string() ? json.get<std::string>() : Compact(json);
}

std::vector<std::string> Texts(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& item : list) texts.push_back(Text(item));
  return texts;
}

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json Number(double value) {
  if (std::isnan(value)) return "nan";
  return std::isfinite(value) ? Json(value) : Json(Format("{}", value));
}

double NumberOf(const Json& json) {
  if (json.is_number()) return json.get<double>();
  return json.is_string() ? std::strtod(Text(json).c_str(), nullptr) : NAN;
}

}  // namespace difftest::harness
