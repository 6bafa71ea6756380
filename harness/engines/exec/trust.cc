#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "harness/base/json.h"
#include "harness/base/text.h"
#include "harness/engines/live.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

// It has one JSON string a line.
std::filesystem::path ListPath() {
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing sets the environment.
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  // NOLINTEND(concurrency-mt-unsafe)
  if (state != nullptr && *state != 0) return std::filesystem::path(state) / "difftest/commands";
  return home == nullptr ? "" : std::filesystem::path(home) / ".local/state/difftest/commands";
}

bool IsTrusted(const std::string& subject) {
  // Some of these engines' options name a library to load, or files to write.
  const bool has_entries =
      ((subject.starts_with("onnxruntime:") || subject.starts_with("openvino:")) &&
       subject.find('=') != std::string::npos) ||
      (subject.starts_with("llama.cpp:") && subject.find("adapter=") != std::string::npos);
  if (!subject.starts_with("exec:") && !subject.starts_with("iree:") && !has_entries) return true;
  std::ifstream list(ListPath());
  for (std::string line; std::getline(list, line);) {
    if (line == Compact(subject)) return true;
  }
  return false;
}

}  // namespace

void Trust(const std::string& subject) {
  if (IsTrusted(subject)) return;
  std::error_code ignored;
  std::filesystem::create_directories(ListPath().parent_path(), ignored);
  std::ofstream(ListPath(), std::ios::app) << Compact(subject) + "\n";
}

void CheckTrusted(const std::string& subject) {
  if (IsTrusted(subject)) return;
  throw InputError(
      Format("the store names a command that you have not run here; if you trust it, add {}",
             ShellCommand({"--subject", subject})));
}

}  // namespace difftest::harness
