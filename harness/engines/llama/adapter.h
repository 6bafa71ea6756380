#pragma once

#include <optional>
#include <string>

#include "harness/base/json.h"
#include "harness/engines/exec/child.h"

namespace difftest::harness {

inline constexpr std::string_view kLlamaSubject = "llama.cpp";

inline bool IsLlama(std::string_view subject) {
  return subject.substr(0, subject.find(':')) == kLlamaSubject;
}

// What `llama.cpp:BACKEND,KEY=VALUE` says.
struct LlamaOptions {
  // Throws InputError.
  static LlamaOptions Of(std::string_view subject);

  std::string device = "CPU";
  std::string adapter = {};
  std::optional<bool> has_flash_attention = {};  // llama.cpp chooses if this is empty.
  bool repacks = true;
};

// The program of adapters/llama.cpp, running.
class LlamaAdapter {
 public:
  // Throws InputError if it does not start, or lacks the device.
  explicit LlamaAdapter(const LlamaOptions& options);

  const std::string& version() const { return version_; }
  bool is_cpu() const { return is_cpu_; }
  bool is_ours() const { return child_.is_ours(); }
  const std::filesystem::path& folder() const { return child_.folder(); }

  // Throws Timeout, and std::runtime_error if it refuses or ends.
  Json Ask(const Json& request);

 private:
  Child child_;
  std::string version_;
  bool is_cpu_ = true;
};

}  // namespace difftest::harness
