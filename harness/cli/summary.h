#pragma once

#include <string>

#include "harness/store/store.h"
#include "harness/triage/hints.h"

// Results as text for the terminal. All of it has been through Printable().
namespace difftest::harness {

// A verdict or a check's status, in its colour.
std::string Paint(const Json& verdict, bool color);

// Each clause of a cause on a line of its own.
std::string CauseLines(const Json& cause, std::string_view indent = "  ");

// "worst at [0, 1]: 5.5, expected 5 ± 1e-06 (ratio 5e+05)".
std::string WorstLine(const Json& row);

std::string ToleranceLine(const Json& rule);

// A run in one screen: the verdict, then the first op that diverges, then the rest.
std::string SummarizeRun(const Json& run, bool color);
std::vector<Hint> HintsAfterRun(const Json& run, Store& store, const Hints& hints);

// Which shards of a stored campaign are missing or unfinished; empty if none is.
std::string LackingShards(const Json& campaign);
// The verdict, each finding with its next command, and what was reached.
std::string SummarizeCampaign(const Json& campaign, const Hints& hints, bool color);

// The verdict, each check that fails with its next command, and the counts.
std::string SummarizeGate(const Json& gate, Store& store, const Hints& hints, bool color);

}  // namespace difftest::harness
