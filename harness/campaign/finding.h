#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/files/case_folder.h"

namespace difftest::harness {

// One bug, by the smallest case that shows it.
struct Finding {
  // These six are its identity, so that a bug that is found a thousand times is one finding.
  std::string subject = {};
  std::string side = {};  // "subject", or "reference" if that crashed.
  std::string op = {};
  std::string kind = {};  // A Symptom's name.
  std::string dtype = {};
  std::vector<std::string> attributes =
      {};  // Those that shrinking could not set to their defaults.

  std::string cause = {};
  std::string row = {};  // The JSON of the case's row that fails. A crash has none.
  int64_t ops = 0;
  int64_t elements = 0;
  CaseFiles files = {};  // Empty if this only repeats a finding, and was not shrunk.

  int64_t shrunk_from =
      0;  // The number of that case. Of two that are as small, the earlier is kept.

  int64_t first_case = 0;
  int64_t count = 1;
  double size = 0;  // The largest ErrorSize() of those cases, before they were shrunk. Not stored.

  // Once it is in the store.
  int64_t id = 0;
  bool is_new = false;
  std::string folder = {};

  std::string Signature() const;
  bool IsSmallerThan(const Finding& other) const;
};

}  // namespace difftest::harness
