#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/explain/causes/example.h"

namespace difftest::harness {

// What reruns of an example's ops, with mistakes in them, tell of its errors.
struct RegionDiagnosis {
  // A mistake as it is looked for in another example.
  struct Known {
    std::string wording;
    double number;
    double shown;
  };

  std::optional<Note> explanation = {};
  bool is_partial = false;                 // It does not say which elements are wrong.
  std::vector<std::string> suspects = {};  // The keys of the ops that it is charged to, if any.
  std::optional<Known> known = {};
};

// Looks for the mistake that gives the subject's values, and else for the op whose errors would. If
// there is a `subject`, the mistake has to hold on other data too.
RegionDiagnosis ExplainRegion(const Example& example, Subject* subject,
                              const reference::Profile& profile);

// With just a mistake that has explained another example. That costs little.
RegionDiagnosis ExplainRegionAlike(const Example& example, const RegionDiagnosis::Known& known,
                                   const reference::Profile& profile);

}  // namespace difftest::harness
