#pragma once

#include "harness/results/gate/known_list.h"
#include "harness/results/gate/record.h"
#include "harness/runs/campaign/record.h"
#include "harness/runs/host.h"
#include "harness/runs/recipe.h"

namespace difftest::harness {

// Turns runs and campaigns into checks, against what is known. docs/reference/gate-settings.md says
// when one fails.
class Gate {
 public:
  using Status = Check::Status;

  explicit Gate(const std::vector<Known>& known) : known_(known) {}

  // Cases have to come before the models and the campaign, since one that is a known divergence
  // covers their failures of the same signature.
  void AddCase(const std::string& name, const CaseFolder& folder, const RunRecord& run,
               double seconds);
  void AddRun(const std::string& kind, const std::string& name, const RunRecord& run,
              double seconds);
  // `lacking` are the ops that were to be fuzzed, and that the subject does not have.
  void AddCampaign(const CampaignRecord& campaign, const std::vector<std::string>& lacking,
                   bool may_decline_cases);
  Check& Add(Check check) { return checks_.emplace_back(std::move(check)); }

  // Adds those for what is known and was not seen, if all of the gate ran; and for judging nothing.
  std::vector<Check> Finish(bool is_whole);

  const std::vector<Check>& checks() const { return checks_; }

 private:
  Check& AddKnownCase(const std::string& name, const CaseFolder& folder, const RunRecord& run,
                      const OpResult& row);
  // False if the campaign as a whole fell short.
  bool AddGaps(const CampaignRecord& campaign, const std::vector<std::string>& lacking);
  // The check keeps its status unless it is covered.
  Check& AddFailure(Check check, const Cover& cover);

  KnownList known_;
  std::vector<Check> checks_;
  bool has_judged_ = false;
};

// As checks, with nothing known.
std::vector<Check> ChecksOf(const RunRecord& run);
std::vector<Check> ChecksOf(const CampaignRecord& campaign);

// What is given beside the settings, and wins over them.
struct GateRecipe {
  std::string config, subject, only;
  std::optional<int64_t> seed, cases, threads, repeat;
  std::optional<double> timeout;
  Words limits;

  void ListOptions(OptionList& list);
};

// Runs what the settings list, each as the command that repeats it would, and records those runs.
// The gate itself is for the caller to record. Throws InputError if it cannot begin.
GateRecord RunGate(const GateRecipe& recipe, const std::string& database, const Host& host);

}  // namespace difftest::harness
