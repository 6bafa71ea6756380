#pragma once

#include <chrono>
#include <string>

#include "harness/campaign/record.h"
#include "harness/cli/cli.h"

namespace difftest::harness {

// "aten.conv2d: wrong values in f32 with dilation, groups".
std::string Title(const Finding& finding);

// Cases, rate, coverage and findings, in one line.
std::string Progress(const CampaignResult& result);

// The verdict, each finding with the command that shows it, and what was reached.
std::string Summarize(const CampaignRecord& record, bool color);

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
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

}  // namespace difftest::harness
