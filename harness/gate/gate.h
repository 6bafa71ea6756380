#pragma once

#include <nlohmann/json.hpp>

#include "harness/gate/known_list.h"
#include "harness/store/store.h"
#include "harness/triage/hints.h"

namespace difftest::harness {

// Turns runs and campaigns into checks, against what is known. docs/gate.md says when one fails.
class Gate {
 public:
  explicit Gate(const std::vector<Known>& known) : known_(known) {}

  // Cases have to come before the models and the campaign, since one that is a known divergence
  // covers their failures of the same signature.
  void AddCase(const std::string& name, const CaseFolder& folder, const Json& run, double seconds);
  void AddModel(const std::string& name, const Json& run, double seconds);
  // `lacking` are the ops that were to be fuzzed, and that the subject does not have.
  void AddCampaign(const Json& campaign, const std::vector<std::string>& lacking,
                   bool may_decline_cases);
  void AddError(const std::string& kind, const std::string& name, const std::string& message,
                bool is_unsupported);

  // Adds those for what is known and was not seen, if all of the gate ran; and for judging nothing.
  Json Finish(bool is_whole);

  const Json& checks() const { return checks_; }

 private:
  void AddRun(const std::string& kind, const std::string& name, const Json& run, double seconds);
  // False if the campaign as a whole fell short.
  bool AddGaps(const Json& campaign, const std::vector<std::string>& lacking);
  // With `status` unless it is covered.
  Json& AddFailure(const std::string& kind, const std::string& name, const Cover& cover,
                   const std::string& status, const std::string& message);
  Json& Add(const std::string& kind, const std::string& name, const std::string& status,
            const std::string& message);

  KnownList known_;
  Json checks_ = Json::array();
  bool has_judged_ = false;
};

bool IsPassing(const Json& check);

// A run or a campaign as checks, with nothing known.
Json ChecksOf(const Json& record);

// The command to run after a check that fails.
std::optional<Hint> HintFor(const Json& check, Store& store, const Hints& hints);

}  // namespace difftest::harness
