#include "harness/cli/live_line.h"

#include <algorithm>
#include <ostream>

#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {

std::string Progress(const CampaignResult& result) {
  if (result.was_interrupted)
    return "finishing the cases that are running; Ctrl-C again leaves at once";
  if (result.cases == 0) return "starting";
  return Format(
      "{} in {:.0f} s, {:.0f} a second, coverage {}/{}, {}", Count(result.cases, "case"),
      result.seconds, static_cast<double>(result.cases) / result.seconds,
      std::ranges::count_if(result.coverage, [](const auto& entry) { return entry.second > 0; }),
      result.coverage.size(), Count(result.findings.size(), "finding"));
}

void LiveLine::Show(const std::string& text) {
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_ < std::chrono::milliseconds(console_->is_live ? 200 : 30'000)) return;
  shown_ = now;
  Clear();
  // A line that wrapped could not be redrawn.
  *console_->err << (console_->is_live ? "\x1b[?7l" + Printable(text) + "\x1b[?7h"
                                       : Printable(text) + "\n")
                 << std::flush;
}

void LiveLine::Say(const std::string& text) {
  Clear();
  *console_->err << Printable(text) << "\n";
}

void LiveLine::Clear() {
  if (console_->is_live) *console_->err << "\r\x1b[K" << std::flush;
}

}  // namespace difftest::harness
