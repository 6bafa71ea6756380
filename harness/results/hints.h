#pragma once

#include <string>
#include <vector>

#include "harness/results/store/store.h"

namespace difftest::harness {

// A command to run next, and what for: "shrink it to a small case".
struct Hint {
  std::string purpose;
  std::string command;
};

BOOST_DESCRIBE_STRUCT(Hint, (), (purpose, command))

// Writes commands that can be pasted: with the program as the user calls it, on the same store.
class Hints {
 public:
  // `database` is empty for the default one.
  Hints(std::string program, std::string database)
      : program_(std::move(program)), database_(std::move(database)) {}

  std::string Command(std::vector<std::string> words) const;
  // One that needs no store, and so works on another machine too.
  std::string Portable(std::vector<std::string> words) const;
  // `verb` with the command of a run, a campaign or a gate. Empty for a run from Python.
  std::string Repeat(const std::string& verb, std::vector<std::string> command) const;

  // The next step from a finding toward a case in the gate. One from Python may have none.
  std::optional<Hint> ForFinding(const StoredFinding& finding) const;
  // The command to run after a check that fails.
  std::optional<Hint> ForCheck(const Check& check, Store& store) const;

 private:
  std::string program_;
  std::string database_;
};

// "To shrink it to a small case:", and the command on a line of its own.
std::string ToText(const std::vector<Hint>& hints);

// So that nobody takes our engine's verdict for their own engine's.
std::string SubjectTitle(const std::string& subject, const std::string& version = "");

}  // namespace difftest::harness
