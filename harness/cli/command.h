#pragma once

#include <map>
#include <span>

#include "harness/cli/cli.h"
#include "harness/cli/live_line.h"
#include "harness/cli/option_parser.h"
#include "harness/results/hints.h"
#include "harness/runs/host.h"

namespace difftest::harness {

inline constexpr const char* kUsualStore = ".difftest/results.sqlite";

// A command's options, as --help and completion show them. It is thrown, but is no failure.
struct OptionHelp {
  Words names;
  std::string text;
};

// One use of a command: its words, its store, and where its output goes. A command is a function
// that adds its own options, calls Parse(), and only then does its work.
class Invocation {
 public:
  // `words` start with the command's name. They and the console have to outlive this.
  Invocation(std::span<const std::string> words, const Console& console)
      : words_(words), console_(&console), line_(console) {}

  OptionList& options() { return options_; }
  // Fills the options. `shared` adds any of "json", "db", "report", "junit" and "markdown", whose
  // values are kept here. With --help it throws OptionHelp.
  const GivenWords& Parse(const Words& shared = {});

  const GivenWords& given() const { return given_; }
  bool color() const { return console_->color; }
  bool is_json() const { return is_json_; }
  std::string database() const { return database_.empty() ? kUsualStore : database_; }
  Hints hints() const { return {console_->program, database_}; }
  // By the option that names each. One that is not asked for is empty.
  std::map<std::string, std::string>& reports() { return reports_; }

  // For the commands that only make sense with a store that is there.
  Store ExistingStore(Access access) const;
  Id GivenOrLatestId(Store& store) const;
  void WriteReports(Store& store, Id id) const;

  // Warns, and shows progress on one line. What is printed afterwards clears that line.
  Host host();
  void Warn(const std::string& warning);
  // With --json the one, and else the other.
  template <typename Result>
  void Print(const Result& result, const std::string& text) {
    Write(is_json_ ? Dump(ToJson(result)) : text);
  }
  // Unless --json is given.
  void PrintText(const std::string& text);
  void Write(const std::string& text);

 private:
  std::span<const std::string> words_;
  const Console* console_;
  LiveLine line_;
  OptionList options_;
  GivenWords given_;
  bool is_json_ = false;
  std::string database_;
  std::map<std::string, std::string> reports_;
};

ExitStatus StatusOf(Verdict verdict);

// Throws InputError unless it is empty, a date, or more of a time in ISO 8601.
void CheckDate(std::string_view option, const std::string& text);

}  // namespace difftest::harness
