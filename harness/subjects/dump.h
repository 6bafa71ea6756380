#pragma once

#include <filesystem>

#include "harness/data/prepare.h"
#include "harness/subjects/subject.h"
#include "ir/files/tensor_file.h"

namespace difftest::harness {

// Values that some engine computed elsewhere, by key.
class DumpSubject : public Subject {
 public:
  // Throws InputError.
  explicit DumpSubject(const std::filesystem::path& path);

  std::string name() const override { return "dump:" + path_; }
  bool is_live() const override { return false; }
  std::vector<std::string> KeysOfAllFrames() const override;
  Observations Run(const reference::Job& job, const std::set<std::string>& without_passes) override;

  // A dump was computed from particular data, so a forgotten --weights must not be made good with
  // other data. This allows making up only what the user's seed or the dump's metadata accounts
  // for.
  void Constrain(DataOptions& options, bool user_gave_seed) const;

 private:
  std::string path_;
  TensorFile file_;
};

// Writes `values` with the metadata that DumpSubject needs to make up the same data again.
void SaveDump(const std::filesystem::path& path, const NamedTensors& values, const Data& data,
              uint64_t seed);

}  // namespace difftest::harness
