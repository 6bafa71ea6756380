#pragma once

#include "harness/results/hints.h"
#include "harness/results/store/store.h"

namespace difftest::harness {

// All that a report shows of a run, a campaign or a gate, as reports/reports.h takes it. A finding
// is shown with the run or the campaign that saw it last.
Json PageOf(Store& store, Id id, const Hints& hints);

}  // namespace difftest::harness
