#include <algorithm>
#include <cmath>

#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/cli/summary.h"
#include "harness/explain/compare_dumps.h"
#include "ir/files/file.h"
#include "ir/format.h"
#include "reports/reports.h"

namespace difftest::harness {
namespace {

std::string NameOf(const TensorPair& pair) {
  return pair.a == pair.b ? pair.a : pair.a + " and " + pair.b;
}

std::string DescribeCloseness(const TensorPair& pair) {
  if (!pair.sqnr_db) return "other shapes";
  if (std::isinf(*pair.sqnr_db))
    return pair.sqnr_db > 0 ? "the same" : "apart in zeros, infinities or NaN";
  return Format("SQNR {:.1f} dB, cosine {:.6f}", *pair.sqnr_db, pair.cosine.value_or(NAN));
}

std::string FirstParting(const std::vector<TensorPair>& pairs, size_t first) {
  const TensorPair& pair = pairs[first];
  std::string text = Format("\nThey first part at {} ({}{}):\n", NameOf(pair), pair.type_a,
                            pair.type_a == pair.type_b ? "" : ", and in B " + pair.type_b);
  for (const std::string& pattern : pair.patterns) text += Format("  in B, {}\n", pattern);
  if (pair.picture) {
    const WorstElement& worst = pair.picture->worst.at(0);
    text += Format("  {} of {} differ; {}\n  most at {}: {:.9g} in A, {:.9g} in B\n",
                   pair.differing.value_or(0), Count(pair.elements, "element"),
                   DescribeCloseness(pair), IndexText(worst.index), worst.expected, worst.subject);
  }
  if (first > 0)
    text += Format("  just before, at {}: {}\n", NameOf(pairs[first - 1]),
                   DescribeCloseness(pairs[first - 1]));
  return text;
}

std::string SummarizeComparison(const DumpComparison& result, bool color) {
  const std::vector<TensorPair>& pairs = result.pairs;
  std::string text = Format(": A is {}, and B is {}\n", result.a, result.b);
  if (result.first) text += FirstParting(pairs, *result.first);
  text += Format("\n  pairs     {} by {}, of which {} part\n", pairs.size(), result.paired_by,
                 std::ranges::count_if(pairs, &TensorPair::parts));
  if (!pairs.empty())
    text += Format("  last      {}: {}\n", NameOf(pairs.back()), DescribeCloseness(pairs.back()));
  if (!result.only_in_a.empty()) text += Format("  only in A {}\n", Abridge(result.only_in_a));
  if (!result.only_in_b.empty()) text += Format("  only in B {}\n", Abridge(result.only_in_b));
  return Paint(result.verdict(), color) + Printable(text);
}

}  // namespace

ExitStatus CompareCommand(Invocation& cli) {
  std::string names;
  std::string report;
  bool is_channels_last = false;
  std::optional<double> min_sqnr_db;
  Words limits;
  cli.options().Add("names", names);
  cli.options().Add("channels-last", is_channels_last);
  cli.options().Add("min-sqnr", min_sqnr_db, -100, 400);
  cli.options().Add("max", limits);
  cli.options().Add("report", report);
  const Words& paths = cli.Parse({"json"}).operands;

  if (paths.size() != 2)
    throw InputError(Format("give two dumps, not {}; see --help", Abridge(paths)));
  const DumpSubject a(paths[0]);
  const DumpSubject b(paths[1], names, is_channels_last);
  for (const std::string& warning : b.Warnings()) cli.Warn(warning);
  const DumpComparison result = CompareDumps(a, b, min_sqnr_db);
  cli.Print(result, SummarizeComparison(result, cli.color()));
  if (!report.empty()) WriteFile(report, reports::RenderComparison(Compact(ToJson(result))));
  if (result.pairs.empty()) return ExitStatus::kUndecided;
  return result.first ? ExitStatus::kDiverge : ExitStatus::kAgree;
}

}  // namespace difftest::harness
