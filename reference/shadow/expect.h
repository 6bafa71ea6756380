#pragma once

#include <memory>

#include "reference/expectation.h"
#include "reference/profile.h"
#include "reference/shadow/estimate.h"

namespace difftest::reference {

// An estimate in the form that the judge takes. Its reruns keep `profile` alive.
Expectation ExpectationOf(const Operand& x, const std::shared_ptr<const Profile>& profile);

}  // namespace difftest::reference
