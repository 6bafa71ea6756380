#include "harness/runs/ledger.h"

#include <algorithm>
#include <map>

#include "harness/base/text.h"
#include "harness/runs/worst_rows.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// In a clip, with the job's frame. A row may have no key.
std::string KeyOf(const reference::Job& job, const std::string& plain) {
  return plain.empty() ? plain : KeyInFrame(plain, job.frame);
}

void AddOrigins(const Program& program, std::vector<OpResult>& rows) {
  std::map<int, std::string> by_line;
  for (const Function& function : program.functions) {
    ForEachOp(function, [&](const Function&, const Op& op) {
      if (!op.origin.empty()) by_line[op.location.line] = op.origin;
    });
  }
  for (OpResult& row : rows) {
    row.origin = by_line[row.line];
    if (!row.detail) continue;
    for (Suspect& suspect : row.detail->suspects) suspect.origin = by_line[suspect.line];
  }
}

}  // namespace

void Ledger::AddRows(std::vector<OpResult> rows, const Sample& sample) {
  for (OpResult& row : rows) {
    if (!sample.name.empty() && !Passes(row.verdict) && row.region.empty())
      row.cause += "; on the sample " + sample.name;
  }
  if (!sample.is_first) return KeepWorstRows(rows, result_.ops);
  std::ranges::move(rows, std::back_inserter(result_.ops));
}

void Ledger::Add(const reference::Job& job, const Observations& observations,
                 const Judgement& judgement, const Sample& sample) {
  std::vector<OpResult> rows = judgement.ops;
  for (OpResult& row : rows) {
    row.value = KeyOf(job, row.value);
    row.region = KeyOf(job, row.region);
    if (!row.detail) continue;
    row.detail->next = KeyOf(job, row.detail->next);
    for (Suspect& suspect : row.detail->suspects) suspect.value = KeyOf(job, suspect.value);
  }
  AddRows(std::move(rows), sample);
  const bool is_excused = options_.data.is_partial && !subject_.is_live();
  outputs_are_decided_ &=
      is_excused ? judgement.undecided_outputs.empty() : judgement.decides_outputs();
  for (const auto& keys : {judgement.missing_outputs, judgement.wanted}) {
    for (const std::string& key : keys) {
      if (std::ranges::count(result_.wanted, KeyOf(job, key)) == 0)
        result_.wanted.push_back(KeyOf(job, key));
    }
  }
  if (sample.is_first) KeepValues(job, observations, judgement);
  if (std::ranges::none_of(judgement.ops, Fails, &OpResult::verdict))
    WarnOfWhatProvesLittle(job, judgement);
}

void Ledger::KeepValues(const reference::Job& job, const Observations& observations,
                        const Judgement& judgement) {
  for (Port port : judgement.outputs) {
    port.value = KeyOf(job, port.value);
    result_.outputs.push_back(std::move(port));
  }

  const auto keep = [&](const std::string& plain, const Tensor& value) {
    observed_.emplace(KeyOf(job, plain), options_.save.empty() ? Tensor() : value);
  };
  for (const auto& [plain, value] : observations.values) keep(plain, value);
  for (const std::string& plain : judgement.used_keys) used_keys_.insert(KeyOf(job, plain));
  if (!observations.outputs) return;
  // A result that a cast or a call hands on has a name of its own.
  for (size_t i = 0; i < std::min(judgement.outputs.size(), observations.outputs->results.size());
       ++i) {
    keep(judgement.outputs[i].value, observations.outputs->results[i]);
    used_keys_.insert(KeyOf(job, judgement.outputs[i].value));
  }
}

void Ledger::WarnOfWhatProvesLittle(const reference::Job& job, const Judgement& judgement) {
  if (!judgement.undecided_outputs.empty()) {
    result_.warnings.push_back(Format("the output {} depends on a value that is inconclusive",
                                      KeyOf(job, Abridge(judgement.undecided_outputs))));
  }
  if (!judgement.missing_outputs.empty()) {
    result_.warnings.push_back(Format("the dump lacks the output {}, so that is not judged{}",
                                      KeyOf(job, Abridge(judgement.missing_outputs)),
                                      options_.data.is_partial ? "" : "; --partial allows that"));
  }
  if (!judgement.dead_values.empty()) {
    result_.warnings.push_back(Format("dead values, constant or not finite, prove little: {}",
                                      Abridge(judgement.dead_values)));
  }
}

void Ledger::WarnOfUnusedValues() {
  if (options_.data.frames) {
    for (const std::string& key : subject_.KeysOfAllFrames()) observed_.emplace(key, Tensor());
  }
  std::vector<std::string> unused;
  for (const auto& [key, value] : observed_) {
    if (!used_keys_.contains(key)) unused.push_back(key);
  }
  if (unused.empty()) return;
  result_.warnings.push_back(Format(
      "the model computes no value called {}{}", Abridge(unused),
      used_keys_.empty() ? "; `export` lists the keys, and --names maps other names to them" : ""));
}

void Ledger::Close(const Program& program) {
  result_.verdict = WorstOf(result_.ops, outputs_are_decided_);
  result_.resolution = ResolutionOf(result_.ops);
  if (result_.verdict != Verdict::kInconclusive) result_.wanted.clear();
  AddOrigins(program, result_.ops);
  std::set<std::string> said;  // Functions and frames repeat themselves.
  std::erase_if(result_.warnings,
                [&](const std::string& text) { return !said.insert(text).second; });
}

}  // namespace difftest::harness
