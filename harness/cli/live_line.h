#pragma once

#include <chrono>
#include <string>

#include "harness/cli/cli.h"

namespace difftest::harness {

// A line on standard error that is redrawn. Off a terminal it is printed twice a minute.
class LiveLine {
 public:
  explicit LiveLine(const Console& console) : console_(&console) {}
  LiveLine(const LiveLine&) = delete;
  LiveLine& operator=(const LiveLine&) = delete;
  ~LiveLine() { Clear(); }

  void Show(const std::string& text);
  // A line that stays.
  void Say(const std::string& text);
  void Clear();

 private:
  const Console* console_;
  bool is_shown_ = false;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

}  // namespace difftest::harness
