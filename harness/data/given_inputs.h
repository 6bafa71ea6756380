#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "harness/data/prepare.h"

namespace difftest::harness {

// The tensors of --inputs and --input, which remember what was asked of them.
class GivenInputs {
 public:
  // Throws InputError.
  GivenInputs(const DataOptions& options, const std::vector<const Function*>& functions);

  const std::string& path() const { return path_; }
  const std::vector<std::filesystem::path>& samples() const { return samples_; }

  // By the first of the names that it has. Undefined if it has none.
  Tensor Take(const std::vector<std::string>& names);

  // Throws InputError if none of them was taken.
  void ReportUnused(std::vector<std::string>& warnings) const;

 private:
  std::string path_;
  std::vector<std::filesystem::path> samples_;
  NamedTensors tensors_;
  std::set<std::string> wanted_;
};

}  // namespace difftest::harness
