#pragma once

#include <string>

#include "harness/base/option_list.h"
#include "harness/results/hints.h"
#include "harness/results/store/store.h"

// Results as text for the terminal. All of it has been through Printable().
namespace difftest::harness {

// A verdict or a check's status, in its colour.
std::string Paint(std::string_view verdict, bool color);

// Each clause of a cause on a line of its own.
std::string CauseLines(const std::string& cause);

// "[0, 1]".
std::string IndexText(const std::vector<int64_t>& index);

// Each name with its count, unless that is 0.
Words NamedCounts(std::span<const std::string_view> names, std::span<const int64_t> counts);

// "worst at [0, 1]: 5.5, expected 5 ± 1e-06 (ratio 5e+05)".
std::string WorstLine(const std::optional<OpResult>& row);

std::string ToleranceLine(const reference::Tolerance& rule);

// What a run at reduced precision loses, and where. Empty for any other run.
// "in layer 3, at token 5 ' run'".
std::string LayerAndToken(const Decoding& decoding, const OpResult& row);
std::string SummarizeDecoding(const Decoding& decoding);
std::string SummarizeLoss(const RunRecord& run);

// A run in one screen: the verdict, then the first op that diverges, then the rest.
std::string SummarizeRun(const RunRecord& run, bool color);
std::vector<Hint> HintsAfterRun(const RunRecord& run, Store& store, const Hints& hints);

// Which shards of a stored campaign are missing or unfinished; empty if none is.
std::string LackingShards(const CampaignRecord& campaign);
// The verdict, each finding with its next command, and what was reached.
std::string SummarizeCampaign(const CampaignRecord& campaign, const Hints& hints, bool color);

// The verdict, each check that fails with its next command, and the counts.
std::string SummarizeGate(const GateRecord& gate, Store& store, const Hints& hints, bool color);

}  // namespace difftest::harness
