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

class CompareCommand : public Command {
 public:
  void ListOptions(OptionList& list) override {
    list.Add("names", names_);
    list.Add("channels-last", is_channels_last_);
    list.Add("min-sqnr", min_sqnr_db_, -100, 400);
    list.Add("max", limits_);
    list.Add("report", report_);
    ListJson(list);
  }

 protected:
  ExitStatus Run() override {
    const Words& paths = given().operands;
    if (paths.size() != 2)
      throw InputError(Format("give two dumps, not {}; see --help", Abridge(paths)));
    const DumpSubject a(paths[0]);
    const DumpSubject b(paths[1], names_, is_channels_last_);
    for (const std::string& warning : b.Warnings()) Warn(warning);
    const DumpComparison result = CompareDumps(a, b, min_sqnr_db_);
    Print(result, SummarizeComparison(result, console().color));
    if (!report_.empty()) WriteFile(report_, reports::RenderComparison(Compact(ToJson(result))));
    if (result.pairs.empty()) return ExitStatus::kUndecided;
    return result.first ? ExitStatus::kDiverge : ExitStatus::kAgree;
  }

 private:
  std::string names_, report_;
  bool is_channels_last_ = false;
  std::optional<double> min_sqnr_db_;
  Words limits_;
};

}  // namespace

std::unique_ptr<Command> NewCompareCommand() { return std::make_unique<CompareCommand>(); }

}  // namespace difftest::harness
