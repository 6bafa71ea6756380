#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/cli/commands.h"
#include "harness/cli/summary.h"
#include "harness/compare/dumps.h"
#include "harness/text.h"
#include "ir/files/file.h"
#include "reports/reports.h"

namespace difftest::harness {
namespace {

std::string NameOf(const Json& pair) {
  return Text(pair["a"]) + (pair["a"] == pair["b"] ? "" : " and " + Text(pair["b"]));
}

std::string Closeness(const Json& pair) {
  if (pair["sqnr_db"].is_null()) return "other shapes";
  const double sqnr = NumberOf(pair["sqnr_db"]);
  if (std::isinf(sqnr)) return sqnr > 0 ? "the same" : "apart in zeros, infinities or NaN";
  return Format("SQNR {:.1f} dB, cosine {:.6f}", sqnr, NumberOf(pair["cosine"]));
}

std::string FirstParting(const Json& pairs, size_t first) {
  const Json& pair = pairs[first];
  std::string text =
      Format("\nThey first part at {} ({}{}):\n", NameOf(pair), Text(pair["type_a"]),
             pair["type_a"] == pair["type_b"] ? "" : ", and in B " + Text(pair["type_b"]));
  for (const Json& pattern : pair["patterns"]) text += Format("  in B, {}\n", Text(pattern));
  if (!pair["picture"].is_null()) {
    const Json& worst = pair["picture"]["worst"][0];
    text += Format("  {} of {} differ; {}\n  most at [{}]: {:.9g} in A, {:.9g} in B\n",
                   Text(pair["differing"]), Count(pair["elements"], "element"), Closeness(pair),
                   Join(Texts(worst["index"])), NumberOf(worst["expected"]),
                   NumberOf(worst["subject"]));
  }
  if (first > 0)
    text +=
        Format("  just before, at {}: {}\n", NameOf(pairs[first - 1]), Closeness(pairs[first - 1]));
  return text;
}

std::string Summary(const Json& result, bool color) {
  const Json& pairs = result["pairs"];
  std::string text = Format(": A is {}, and B is {}\n", Text(result["a"]), Text(result["b"]));
  if (!result["first"].is_null()) text += FirstParting(pairs, result["first"]);
  text +=
      Format("\n  pairs     {} by {}, of which {} part\n", pairs.size(), Text(result["paired_by"]),
             std::ranges::count_if(pairs, [](const Json& pair) { return pair["parts"] == true; }));
  if (!pairs.empty())
    text += Format("  last      {}: {}\n", NameOf(pairs.back()), Closeness(pairs.back()));
  for (const auto& [field, side] : {std::pair("only_in_a", 'A'), {"only_in_b", 'B'}}) {
    if (!result[field].empty())
      text += Format("  only in {} {}\n", side, Abridge(Texts(result[field])));
  }
  return Paint(result["verdict"], color) + Printable(text);
}

}  // namespace

ExitStatus CompareCommand(const Arguments& arguments, const Console& console) {
  if (arguments.operands.size() != 2)
    throw InputError(Format("give two dumps, not {}; see --help", Abridge(arguments.operands)));
  const std::map<std::string, std::string> reports = ReportPaths(arguments);
  const DumpSubject a(arguments.operands[0]);
  const DumpSubject b(arguments.operands[1], arguments.Get("names"),
                      arguments.Has("channels-last"));
  Warn(console, b.Warnings());
  const Json result = CompareDumps(a, b, arguments.min_sqnr_db);
  *console.out << (arguments.json ? Dump(result) : Summary(result, console.color));
  if (!reports.empty())
    WriteFile(arguments.Get("report"), reports::RenderComparison(Compact(result)));
  if (result["pairs"].empty()) return ExitStatus::kUndecided;
  return result["first"].is_null() ? ExitStatus::kAgree : ExitStatus::kDiverge;
}

}  // namespace difftest::harness
