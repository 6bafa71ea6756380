#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

// Results pass between the store, the summaries and the reports as the JSON of docs/json.md.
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

bool IsFailure(const Json& verdict);
// An op's row that is within its bound, and fails only by what its case states.
bool MissesStatedValue(const Json& row);
bool MissesLeastSqnr(const Json& run);

// Of an op's row: "line 12", or in an ONNX file "node /conv1/Conv".
std::string PlaceOf(const Json& row);
// What a value keeps: "31.5 dB", "all" or "nothing".
std::string SqnrText(const Json& sqnr_db);

}  // namespace difftest::harness
