#include "harness/cli/live_line.h"

#include <algorithm>
#include <ostream>
#include <utility>

#include "harness/base/text.h"
#include "ir/format.h"

namespace difftest::harness {

void LiveLine::Show(const std::string& text) {
  if (text.empty()) return Clear();
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_ < std::chrono::milliseconds(console_->is_live ? 200 : 30'000)) return;
  shown_ = now;
  Clear();
  is_shown_ = console_->is_live;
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
  if (std::exchange(is_shown_, false)) *console_->err << "\r\x1b[K" << std::flush;
}

}  // namespace difftest::harness
