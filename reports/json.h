#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace difftest::reports {

using Json = nlohmann::json;

inline std::string Text(const Json& json) {
  if (json.is_null()) return "";
  return json.is_string() ? json.get<std::string>() : json.dump();
}

}  // namespace difftest::reports
