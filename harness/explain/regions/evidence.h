#pragma once

#include "harness/explain/regions/fit.h"

namespace difftest::harness {

enum class Confirmation : uint8_t {
  kNone,
  kNearly,  // A far smaller error remains, as when the subject also rounds more than it declares.
  kWhole,   // The judge lets the subject's values pass as those of the changed region.
};

// Whether the best of the fits is the cause. It is not if chance may have made it, or if another
// one that says something else fits as well.
Confirmation Confirm(const std::vector<Fit>& fits, Probe& probe, const reference::Profile& profile);

}  // namespace difftest::harness
