#include <algorithm>
#include <cmath>
#include <ranges>

#include "harness/base/text.h"
#include "harness/cli/summary.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostRows = 3;

std::string Line(std::string_view label, const std::string& text) {
  return Format("  {:10}{}\n", label, text);
}

// A value's own row does not have its node.
std::string Where(const RunRecord& run, OpToKeep op) {
  for (const OpResult& row : run.ops) {
    if (row.value == op.value) op.origin = row.origin;
  }
  return Format("%{} = {} ({})", op.value, op.op, PlaceOf(op));
}

std::string OutputLines(Loss loss) {
  std::ranges::stable_sort(loss.outputs, {}, &Loss::Output::sqnr_db);
  const double least = loss.min_sqnr_db.value_or(NAN);
  std::string text;
  for (const auto& [value, sqnr, cosine] : loss.outputs | std::views::take(kMostRows)) {
    text += Line(text.empty() ? "SQNR" : "",
                 Format("%{} keeps {}{}{}", value, SqnrText(sqnr),
                        std::isfinite(sqnr) ? Format(", with a cosine of {:.6f}", cosine) : "",
                        sqnr < least ? Format(": FAILS --min-sqnr {:g}", least) : ""));
  }
  if (loss.outputs.size() > kMostRows)
    text += Line("", Format("and {} more, which keep as much",
                            Count(loss.outputs.size() - kMostRows, "output")));
  return text;
}

std::string First(const RunRecord& run, bool PrecisionLoss::* flag, std::string_view label,
                  std::string_view what) {
  const auto first = std::ranges::find_if(run.precision, flag);
  if (first == run.precision.end()) return "";
  return Line(
      label, Format("first at {}; {} in all {}", Where(run, {first->value, first->op, first->line}),
                    Count(std::ranges::count_if(run.precision, flag), "value"), what));
}

std::string Clipping(const RunRecord& run) {
  std::vector<PrecisionLoss> quantizers = run.precision;
  std::erase_if(quantizers, [](const PrecisionLoss& x) { return !x.clipped; });
  std::ranges::stable_sort(quantizers, std::greater(), &PrecisionLoss::clipped);
  if (!quantizers.empty() && quantizers[0].clipped == 0)
    return Line("clipped", Format("nothing, by {}", Count(quantizers.size(), "quantizer")));
  std::string text;
  for (const PrecisionLoss& x : quantizers | std::views::take(kMostRows)) {
    if (x.clipped > 0)
      text +=
          Line(text.empty() ? "clipped" : "", Format("{:.3g}% of {}", 100 * x.clipped.value_or(0),
                                                     Where(run, {x.value, x.op, x.line})));
  }
  return text;
}

}  // namespace

std::string SummarizeLoss(const RunRecord& run) {
  if (!run.loss) return "";
  const Loss& loss = *run.loss;
  std::string text =
      Format("\nPrecision{}, against {}{}:\n", run.dtype ? Format(" in {}", Name(*run.dtype)) : "",
             loss.against.empty() ? "the model in float" : loss.against,
             loss.samples > 1 ? Format(", over {} samples", loss.samples) : "");
  text += OutputLines(loss) +
          First(run, &PrecisionLoss::overflowed, "overflow", "turn infinite or NaN") +
          First(run, &PrecisionLoss::underflowed, "underflow", "lose much to zeros") +
          Clipping(run);
  if (!run.dtype && loss.against.empty())
    text += Line("weights", "what they lost in being stored narrow counts only with --float-model");
  if (loss.is_made_up) text += Line("caution", "on made-up data these figures mean little");
  if (!loss.keep_in_float.empty())
    text += "\nOps to keep in float, with their share of the error and the SQNR once they are:\n";
  for (const OpToKeep& op : loss.keep_in_float)
    text +=
        Format("  {:>6.0f}%   {:>9}   {}\n", 100 * op.share, SqnrText(op.sqnr_db),
               op.module.empty() ? Where(run, op)
                                 : Format("{} ({} of its own)", op.module, Count(op.ops, "op")));
  return text;
}

}  // namespace difftest::harness
