#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "harness/judge/profiles.h"
#include "harness/judge/result.h"

// What the Python package saw of one call of a subject and of its reference.
// docs/reference/files.md has the format.
namespace difftest::harness {

// They lie in a case folder, or else are the package's own and have no names.
struct RecordedFiles {
  std::string program;
  std::string inputs;
  std::string values;     // The subject's.
  std::string reference;  // PyTorch's values, where they have other bits than the subject's.
  std::string recording;

  static RecordedFiles In(const std::filesystem::path& folder);
};

struct Recording {
  // What takes no tolerance to tell, such as a changed argument or an op that has no meaning here.
  struct Fact {
    Verdict verdict = Verdict::kDiverge;
    std::string value;
    std::string op;
    std::string cause;
    std::string origin;
  };

  int format = 0;
  std::string subject;
  std::string reference;
  std::string pytorch;               // Its version.
  std::vector<std::string> profile;  // Each is a name, or TOML.
  bool is_own_reference = false;     // The subject is one of PyTorch's ops, on some device.
  std::vector<Fact> facts;
  std::vector<std::string> last_views;  // The keys of the results that are views, and whose memory
                                        // nothing reads after them.
  std::vector<std::string> escapes;     // The keys of the values that Python read as numbers.
  std::string doubt;                    // Why a divergence would prove nothing.
  std::string remark;                   // For the cause of whatever diverges.
  std::vector<std::string> assumed;
  std::string refuted = {};                  // An explanation that did not hold on other data.
  std::map<std::string, std::string> lines;  // Of Python, by "file:line".

  // Throws InputError.
  static Recording Read(const std::string& path);
  Profile DeclaredProfile() const;
};

bool IsRecordedCase(const std::filesystem::path& folder);

// The subject of a recording is called "python:NAME".
inline constexpr std::string_view kPythonPrefix = "python:";
inline bool IsRecorded(std::string_view subject) { return subject.starts_with(kPythonPrefix); }

}  // namespace difftest::harness
