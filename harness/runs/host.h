#pragma once

#include <functional>
#include <string>

namespace difftest::harness {

// The process that runs and campaigns are started from, and its user.
struct Host {
  using Tell = std::function<void(const std::string&)>;

  std::string executable = {};  // The program that a campaign's workers are.
  bool may_fork = false;        // It has never had a second thread.
  Tell warn = [](const std::string&) {};
  Tell say = warn;
  Tell show_progress = warn;  // Each replaces the last, and an empty one removes it.
};

}  // namespace difftest::harness
