#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "harness/judge/result.h"
#include "harness/runs/campaign/finding.h"
#include "harness/runs/campaign/fixed_rules.h"

namespace difftest::harness {

// What came of one case.
struct Tally {
  int64_t number = 0;
  Verdict verdict = Verdict::kInconclusive;
  size_t kind = 0;  // A CaseKind.
  bool is_invalid = false;
  std::vector<size_t> reached = {};  // Places in CoverageNames().
  std::vector<size_t> ops = {};      // These three have places in fuzz::AllOps().
  std::vector<size_t> conclusive = {};
  std::vector<std::pair<size_t, Verdict>> doubts = {};
  std::array<bool, kFixedRules.size()> caught = {};
};

// What a worker tells the campaign: a case's tally and any finding, or why it cannot go on.
struct Message {
  Tally tally = {};
  std::optional<Finding> finding = {};
  std::string error = {};
  bool is_unsupported = false;
};

void ListFields(Fields& fields, Tally& tally);
void ListFields(Fields& fields, Message& message);

std::string Encode(const Message& message);
void Send(int file, const Message& message);

// Takes the first message off the bytes that have come, if it has come whole.
std::optional<Message> Receive(std::string& bytes);

}  // namespace difftest::harness
