#include "harness/engines/llama/adapter.h"

#include <nlohmann/json.hpp>

#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/engines/exec/protocol.h"
#include "ir/error.h"
#include "ir/files/file.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// adapters/llama.cpp/main.cc has the same.
constexpr int kAdapterProtocol = 1;

// The one beside this program, or else one on the PATH.
std::string UsualAdapter() {
  constexpr const char* kName = "difftest-llama";
  std::error_code ignored;
  const std::filesystem::path own =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(kName);
  return Exists(own) ? own.string() : kName;
}

bool SwitchOf(std::string_view subject, const std::string& key, const std::string& value) {
  if (value == "on" || value == "off") return value == "on";
  throw InputError(Format("{}: {} needs on or off, not '{}'", subject, key, value));
}

}  // namespace

LlamaOptions LlamaOptions::Of(std::string_view subject) {
  LlamaOptions options;
  options.adapter = UsualAdapter();
  subject = subject.substr(0, subject.ends_with(':') ? subject.size() - 1 : subject.size());
  const size_t colon = subject.find(':');
  if (colon == std::string_view::npos) return options;
  for (const std::string& item : Split(subject.substr(colon + 1), ',')) {
    const size_t equals = item.find('=');
    const std::string key = item.substr(0, equals);
    const std::string value = item.substr(equals + 1);
    if (equals == std::string::npos) {
      options.device = item;
    } else if (key == "adapter") {
      options.adapter = std::filesystem::absolute(value);
    } else if (key == "flash-attention") {
      options.has_flash_attention = SwitchOf(subject, key, value);
    } else if (key == "repack") {
      options.repacks = SwitchOf(subject, key, value);
    } else {
      throw InputError(
          Format("{} has no option '{}'; there are adapter, flash-attention and repack",
                 kLlamaSubject, key));
    }
  }
  return options;
}

// ggml would start a debugger for each assertion that fails.
LlamaAdapter::LlamaAdapter(const LlamaOptions& options)
    : child_("GGML_NO_BACKTRACE=1 exec " + ShellCommand({options.adapter})) {
  try {
    const Json reply = Ask({{"protocol", kAdapterProtocol},
                            {"folder", folder().string()},
                            {"device", options.device}});
    version_ = Format("{} on {}", Text(reply.at("version")), Text(reply.at("device")));
    is_cpu_ = reply.at("is_cpu");
  } catch (const std::exception& error) {
    throw InputError(options.adapter, Format("the adapter of llama.cpp does not start: {}; "
                                             "docs/how-to/language-model.md says how to build one",
                                             error.what()));
  }
}

Json LlamaAdapter::Ask(const Json& request) {
  constexpr double kUnsupervisedSeconds = 600;
  const double seconds = SecondsAllowed() > 0 ? SecondsAllowed() : kUnsupervisedSeconds;
  const Running patient(Side::kSubject, 2);  // The time is kept here.
  Json reply;
  child_.Ask(Compact(request), seconds, [&](std::string_view line) {
    return !(reply = protocol::MessageIn(line, "id")).is_null();
  });
  if (reply.contains("shortage")) {
    throw HarnessFailure{
        Format("the temporary folder {} cannot take the subject's values; TMPDIR "
               "names another",
               folder().string())};
  }
  if (reply.contains("error")) throw std::runtime_error(Text(reply["error"]));
  return reply;
}

}  // namespace difftest::harness
