#pragma once

#include <memory>

#include "harness/cli/cli.h"
#include "harness/cli/live_line.h"
#include "harness/cli/option_parser.h"
#include "harness/results/hints.h"
#include "harness/runs/host.h"

namespace difftest::harness {

inline constexpr const char* kUsualStore = ".difftest/results.sqlite";

// A command lists its own options, which are filled before it runs.
class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  virtual void ListOptions(OptionList& list) = 0;
  ExitStatus RunWith(GivenWords given, const Console& console);

 protected:
  virtual ExitStatus Run() = 0;

  // The options that many commands have.
  void ListJson(OptionList& list) { list.Add("json", is_json_); }
  void ListStore(OptionList& list) { list.Add("db", database_); }
  void ListReports(OptionList& list, const Words& kinds);

  const GivenWords& given() const { return given_; }
  const Console& console() const { return *console_; }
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
  GivenWords given_;
  const Console* console_ = nullptr;
  LiveLine line_;
  bool is_json_ = false;
  std::string database_;
  std::map<std::string, std::string> reports_;
};

ExitStatus StatusOf(Verdict verdict);

// Throws InputError unless it is empty, a date, or more of a time in ISO 8601.
void CheckDate(std::string_view option, const std::string& text);

}  // namespace difftest::harness
