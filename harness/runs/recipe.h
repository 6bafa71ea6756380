#pragma once

#include <optional>
#include <string>

#include "harness/base/option_list.h"
#include "harness/base/supervisor.h"
#include "harness/inputs/prepare.h"
#include "harness/judge/subject.h"
#include "ir/case/case.h"

// What a run or a campaign is, as a user gives it, and so all that is needed to repeat it. The
// command line, the gate and the library fill these in. docs/reference/cli.md says what each option
// means.
namespace difftest::harness {

// A model's data, and how its file is read.
struct DataRecipe {
  std::string module, function;
  std::string inputs, weights, weight_names;
  Words spelled_inputs, shapes;
  bool is_partial = false;
  std::optional<int64_t> seed;
  Words limits;  // They hold for the whole process, so it is for the caller to set them.

  void ListOptions(OptionList& list);
  // These throw InputError.
  Program ReadModel(const std::string& path) const;
  DataOptions Options() const;
  // What --weights names, if that is Core ML's and no file of named tensors.
  std::filesystem::path Blobs() const;
};

// The subject, and how it is run and judged.
struct SubjectRecipe {
  std::string given_name;
  std::optional<int64_t> threads, opset, repeat, megabytes;
  std::optional<double> timeout;
  std::string simd, profile, config;
  Words disabled_passes;

  void ListOptions(OptionList& list);
  std::string name() const { return given_name.empty() ? "engine" : given_name; }
  SubjectSettings Settings() const;
  Limits LimitsFor(const Subject& subject, Limits usual) const;
  // With what --profile and --config add. Throws InputError.
  reference::Profile ProfileOver(reference::Profile base) const;
};

struct RunRecipe {
  std::string model;  // Or a case folder.
  SubjectRecipe subject;
  DataRecipe data;
  std::string dtype;
  std::optional<int64_t> frames;
  Words carries;
  std::string prompt;
  std::optional<int64_t> decoding_steps;
  std::string names;
  bool is_channels_last = false;
  std::string expect, against, float_model;
  std::optional<double> min_sqnr_db;

  void ListOptions(OptionList& list);
};

struct FuzzRecipe {
  Words models;
  SubjectRecipe subject;
  DataRecipe data;
  Words ops;
  std::string kind, shard;
  std::optional<int64_t> cases;
  std::optional<double> seconds;
  bool stops_at_first = false;

  void ListOptions(OptionList& list);
};

// What follows `difftest run` or `difftest fuzz` to repeat it.
Words CommandOf(RunRecipe recipe);
Words CommandOf(FuzzRecipe recipe);

inline constexpr Limits kCaseLimits = {.seconds = 5, .megabytes = 2048};
inline constexpr int64_t kLargestSeed = INT64_MAX;
inline constexpr int64_t kMostCases = 1'000'000'000'000;
inline constexpr int64_t kMostRepeats = 1'000'000;
inline constexpr int64_t kMostFrames = 1000;
inline constexpr double kMostSeconds = 86400;

// Empty for an empty text. Throws InputError.
std::optional<DType> ParseDType(const std::string& text);

}  // namespace difftest::harness
