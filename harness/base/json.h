#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace difftest::harness {

using Json = nlohmann::ordered_json;

// Indented, with bytes that are not UTF-8 replaced.
std::string Dump(const Json& json);
// The same on one line.
std::string Compact(const Json& json);
Json ParseJson(std::string_view text);

// A string as it is, nothing for null, and a number as its digits.
std::string Text(const Json& json);
std::vector<std::string> Texts(const Json& list);
Json TextOrNull(const std::string& text);

// JSON has no numbers for NaN and infinity, and a report must tell them apart. They are strings.
Json Number(double value);
// NaN for null.
double NumberOf(const Json& json);

}  // namespace difftest::harness
