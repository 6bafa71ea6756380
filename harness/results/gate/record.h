#pragma once

#include "harness/judge/result_fields.h"
#include "harness/runs/environment.h"

namespace difftest::harness {

// One line of a gate's result. docs/how-to/gate.md says what each status means.
struct Check {
  enum class Status : uint8_t { kPass, kKnown, kNew, kFixed, kUnsupported, kInconclusive, kError };

  std::string kind;  // "case", "model", "fuzz", "known", "gate", or "test" for one of pytest's.
  std::string name;
  Status status = Status::kPass;
  std::string message = {};
  std::string reason = {};  // Why it is put up with, if it is known.
  std::optional<int64_t> run = {}, campaign = {}, finding = {};
  double seconds = 0;

  bool passes() const { return status == Status::kPass || status == Status::kKnown; }
};

inline std::array<std::string_view, 7> NamesOfValues(Check::Status /*status*/) {
  return {"pass", "known", "new", "fixed", "unsupported", "inconclusive", "error"};
}

struct GateRecord {
  std::optional<int64_t> id = {};
  std::string subject = {};
  std::string config = {};
  std::vector<std::string> command = {};  // What follows `difftest gate` to repeat it.
  std::vector<reference::Tolerance> tolerances = {};
  Environment environment = {};
  double seconds = 0;
  std::vector<Check> checks = {};

  // Those of a run of pytest, whose whole command it then has.
  bool is_of_tests() const { return !checks.empty() && checks[0].kind == "test"; }
  std::string_view verdict() const {
    return std::ranges::all_of(checks, &Check::passes) ? "pass" : "fail";
  }
};

inline void ListFields(Fields& fields, Check& check) {
  fields("kind", check.kind);
  fields("name", check.name);
  fields("status", check.status);
  fields("message", check.message);
  fields.OrNull("reason", check.reason);
  fields("run", check.run);
  fields("campaign", check.campaign);
  fields("finding", check.finding);
  fields("seconds", check.seconds);
}

inline void ListFields(Fields& fields, GateRecord& gate) {
  fields.Derived("format", 1);
  fields("id", gate.id);
  fields.Derived("verdict", gate.verdict());
  fields("subject", gate.subject);
  fields("config", gate.config);
  fields("command", gate.command);
  fields("tolerances", gate.tolerances);
  ListFields(fields, gate.environment);
  fields("seconds", gate.seconds);
  fields("checks", gate.checks);
}

}  // namespace difftest::harness
