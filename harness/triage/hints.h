#pragma once

#include <string>
#include <vector>

#include "harness/json.h"

namespace difftest::harness {

// A command to run next, and what for: "shrink it to a small case".
struct Hint {
  std::string purpose;
  std::string command;
};

// Writes commands that can be pasted: with the program as the user calls it, on the same store.
class Hints {
 public:
  // `database` is empty for the default one.
  Hints(std::string program, std::string database)
      : program_(std::move(program)), database_(std::move(database)) {}

  std::string Command(std::vector<std::string> words) const;
  // One that needs no store, and so works on another machine too.
  std::string Portable(std::vector<std::string> words) const;
  // `verb` with what a run, a campaign or a gate was given.
  std::string Repeat(const std::string& verb, const Json& record) const;

  // The next step from a finding, as the store gives it, toward a case in the gate.
  Hint ForFinding(const Json& finding) const;

 private:
  std::string program_;
  std::string database_;
};

// "To shrink it to a small case:", and the command on a line of its own.
std::string ToText(const std::vector<Hint>& hints);

// False too if its model has failed with another cause since the case was made.
bool HasCurrentCase(const Json& finding);

// "aten.conv2d: wrong values in f32 with dilation, groups".
std::string TitleOf(const Json& finding);

// So that nobody takes our engine's verdict for their own engine's.
std::string SubjectTitle(const std::string& subject);
// That of a run or a campaign, with its version if it gave one.
std::string SubjectOf(const Json& record);

}  // namespace difftest::harness
