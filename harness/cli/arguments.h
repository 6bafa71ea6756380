#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/case.h"
#include "harness/campaign/campaign.h"
#include "harness/cli/options.h"
#include "harness/data/prepare.h"
#include "subject/engine.h"

namespace difftest::harness {

// A command's operand and options, checked and converted.
struct Arguments : GivenWords {
  bool help = false;
  bool json = false;
  std::filesystem::path blobs;  // What --weights names, if that is no file of named tensors.
  std::optional<DType> dtype;
  std::optional<double> min_sqnr_db;
  std::map<std::string, std::string> carries;
  std::string subject;
  std::string database;
  DataOptions data;
  subject::Options engine;
  int opset = 0;

  std::optional<int> repeat;
  double seconds = 1;

  std::vector<std::string> words;  // As they were given.
  std::optional<int64_t> cases;
  Shard shard;
  std::vector<std::string> ops;
  std::string kind;
  std::optional<double> timeout;
  std::optional<size_t> megabytes;
  std::optional<int64_t> limit;
  std::optional<int64_t> keep;

  // How the subject is to run.
  fuzz::Settings settings() const;

  // With --weights and --module.
  Program ReadModel(const std::string& path) const;

  bool Has(std::string_view option) const;
  std::vector<std::string> All(std::string_view option) const;
  // Its last value.
  std::string Get(std::string_view option, const std::string& fallback = "") const;
  // Those of these options that were given, as words again.
  std::vector<std::string> Words(const std::vector<std::string_view>& chosen) const;

  // Throws InputError unless there is just one. `what` is for the message.
  const std::string& operand(std::string_view what = "model") const;
};

// `accepted` names the options that the command takes. Those of --max take effect, for the whole
// process. Throws InputError.
Arguments ParseArguments(std::span<const std::string> words,
                         const std::vector<std::string_view>& accepted);

}  // namespace difftest::harness
