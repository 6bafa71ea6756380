#pragma once

#include <filesystem>

#include "harness/inputs/prepare.h"
#include "harness/judge/judge_job.h"
#include "harness/judge/subject.h"
#include "ir/files/tensor_file.h"

namespace difftest::harness {

// Values that some engine computed elsewhere, by key.
class DumpSubject : public Subject {
 public:
  // `names` is a file that maps the dump's names to keys, if they differ. Throws InputError.
  explicit DumpSubject(const std::filesystem::path& path, const std::filesystem::path& names = {},
                       bool is_channels_last = false);

  std::string name() const override { return "dump:" + path_; }
  bool is_live() const override { return false; }
  reference::Profile profile() const override;
  std::vector<std::string> Bind(const std::vector<reference::Job>& jobs, bool is_partial) override;
  std::vector<std::string> KeysOfAllFrames() const override;
  bool Shows(const Program& program, const Function& function, const Op& op) const override;
  NamedTensors StandInsFor(const reference::Job& job, const std::set<std::string>& keys) override;
  std::vector<std::string> Warnings() const override { return warnings_; }
  Observations Run(const reference::Job& job, const std::set<std::string>& without_passes) override;

  // As they were computed, if the file says; and else by name, with numbers by their value.
  std::vector<std::pair<std::string, Tensor>> InOrder() const;

  // A dump was computed from particular data, so a forgotten --weights must not be made good with
  // other data. This allows making up only what the user's seed or the dump's metadata accounts
  // for.
  void Constrain(DataOptions& options, bool user_gave_seed) const;

 private:
  std::string path_;
  TensorFile file_;
  NamedTensors bound_;
  std::vector<std::string> warnings_;
};

// Warns of values that are stored channels last or in half precision.
void NoteOdditiesOfDump(Judgement& judgement, std::vector<std::string>& warnings);

// `values`, from an engine that makes those trades.
TensorFile DumpOf(const NamedTensors& values, const reference::Profile& profile);

// Writes `values` with the metadata that DumpSubject needs to make up the same data again, the
// order of `ops`, and the profile that they were judged by.
void SaveDump(const std::filesystem::path& path, const NamedTensors& values,
              const std::vector<OpResult>& ops, const Data& data, uint64_t seed,
              const reference::Profile& profile);

}  // namespace difftest::harness
