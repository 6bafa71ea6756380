#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "reference/reference.h"

namespace difftest::harness {

// What a subject hands over from one run.
struct Observations {
  NamedTensors values;                      // By key. Any may be left out.
  std::optional<Outputs> outputs = {};      // If it can tell them apart from the values.
  std::set<std::string_view> reached = {};  // The passes and kernels that it used, if it says.
};

// An engine under test.
class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  // As --subject spells it.
  virtual std::string name() const = 0;

  // Whether it can run any program, as a dump cannot.
  virtual bool is_live() const { return true; }

  // False only if it cannot run the operator at all.
  virtual bool Supports(std::string_view /*op_name*/) const { return true; }

  // The optimisations that are on and can be switched off, to see more of a region.
  virtual std::vector<std::string> Passes() const { return {}; }

  // What it trades for speed. Our own engine trades nothing.
  virtual reference::Profile profile() const { return {}; }

  // For a subject whose values exist beforehand, so that those which no frame asks for are noticed.
  virtual std::vector<std::string> KeysOfAllFrames() const { return {}; }

  // What the user should know of its runs so far.
  virtual std::vector<std::string> Warnings() const { return {}; }

  // Throws UnsupportedError for what it lacks. Anything else that it throws is a crash.
  virtual Observations Run(const reference::Job& job,
                           const std::set<std::string>& without_passes) = 0;
};

}  // namespace difftest::harness
