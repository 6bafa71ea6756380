#pragma once

#include "harness/runs/campaign/plan.h"

namespace difftest::harness {

// All of a worker process: it takes cases off the shared state until none is left, shrinks those
// that fail, and sends the findings. The work is done by a child, which is replaced when it dies.
void ServeCampaign(const Plan& plan);

}  // namespace difftest::harness
