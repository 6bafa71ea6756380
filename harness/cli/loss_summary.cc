#include "harness/cli/loss_summary.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostRows = 3;

std::string Line(std::string_view label, const std::string& text) {
  return Format("  {:10}{}\n", label, text);
}

// A value's own row does not have its node.
std::string Where(const Json& run, Json value) {
  for (const Json& row : run["ops"]) {
    if (row["value"] == value["value"]) value["origin"] = row["origin"];
  }
  return Format("%{} = {} ({})", Text(value["value"]), Text(value["op"]), PlaceOf(value));
}

std::vector<Json> Sorted(const Json& rows, const char* field, double sign) {
  std::vector<Json> sorted;
  std::ranges::copy_if(rows, std::back_inserter(sorted),
                       [&](const Json& x) { return !x[field].is_null(); });
  std::ranges::stable_sort(sorted, {}, [&](const Json& x) { return sign * NumberOf(x[field]); });
  return sorted;
}

std::string Outputs(const Json& loss) {
  const std::vector<Json> outputs = Sorted(loss["outputs"], "sqnr_db", 1);
  std::string text;
  for (const Json& output : outputs | std::views::take(kMostRows)) {
    const double sqnr = NumberOf(output["sqnr_db"]);
    text += Line(
        text.empty() ? "SQNR" : "",
        Format("%{} keeps {}{}{}", Text(output["value"]), SqnrText(output["sqnr_db"]),
               std::isfinite(sqnr) ? Format(", with a cosine of {:.6f}", NumberOf(output["cosine"]))
                                   : "",
               sqnr < NumberOf(loss["min_sqnr_db"])
                   ? Format(": FAILS --min-sqnr {:g}", NumberOf(loss["min_sqnr_db"]))
                   : ""));
  }
  if (outputs.size() > kMostRows)
    text += Line("", Format("and {} more", Count(outputs.size() - kMostRows, "output")) +
                         ", which keep as much");
  return text;
}

std::string First(const Json& run, const char* flag, std::string_view label,
                  std::string_view what) {
  const Json& values = run["precision"];
  const auto is_set = [&](const Json& x) { return x[flag] == true; };
  const auto first = std::ranges::find_if(values, is_set);
  if (first == values.end()) return "";
  return Line(label, Format("first at {}; {} in all {}", Where(run, *first),
                            Count(std::ranges::count_if(values, is_set), "value"), what));
}

std::string Clipping(const Json& run) {
  const std::vector<Json> quantizers = Sorted(run["precision"], "clipped", -1);
  if (!quantizers.empty() && quantizers[0]["clipped"] == 0)
    return Line("clipped", Format("nothing, by {}", Count(quantizers.size(), "quantizer")));
  std::string text;
  for (const Json& x : quantizers | std::views::take(kMostRows)) {
    if (x["clipped"] > 0)
      text += Line(text.empty() ? "clipped" : "",
                   Format("{:.3g}% of {}", 100 * NumberOf(x["clipped"]), Where(run, x)));
  }
  return text;
}

std::string Ranking(const Json& run) {
  std::string text;
  for (const Json& op : run["loss"]["keep_in_float"])
    text += Format("  {:>6.0f}%   {:>9}   {}\n", 100 * NumberOf(op["share"]),
                   SqnrText(op["sqnr_db"]), Where(run, op));
  if (text.empty()) return text;
  return "\nOps to keep in float, with their share of the error and the SQNR once they are:\n" +
         text;
}

}  // namespace

std::string SummarizeLoss(const Json& run) {
  const Json& loss = run["loss"];
  if (loss.is_null()) return "";
  std::string text = Format(
      "\nPrecision{}, against {}{}:\n", run["dtype"].is_null() ? "" : " in " + Text(run["dtype"]),
      loss["against"].is_null() ? "the model in float" : Text(loss["against"]),
      loss["samples"] > 1 ? Format(", over {} samples", Text(loss["samples"])) : "");
  text += Outputs(loss) + First(run, "overflowed", "overflow", "turn infinite or NaN") +
          First(run, "underflowed", "underflow", "lose much to zeros") + Clipping(run);
  if (run["dtype"].is_null() && loss["against"].is_null())
    text += Line("weights", "what they lost in being stored narrow counts only with --float-model");
  if (loss["made_up"] == true) text += Line("caution", "on made-up data these figures mean little");
  return text + Ranking(run);
}

}  // namespace difftest::harness
