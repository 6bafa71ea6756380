#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/judge/profiles.h"
#include "harness/runs/recipe.h"

// The gate's settings. docs/reference/gate-settings.md has the format. Paths in it are relative to
// the file, and here to the working folder. Every call throws InputError with the file and the
// line.
namespace difftest::harness {

inline constexpr const char* kUsualConfig = "corpus/gate.toml";

// A failure that is put up with. An empty field fits anything.
struct Known {
  std::string reason;
  std::string place;  // Where it is declared.
  std::string op;
  std::string model = {};  // The name of a check.
  std::string value = {};
  std::string dtype = {};
  std::string kind = {};  // A Symptom's name, or "unsupported".
  std::vector<std::string> attributes = {};
  // The kinds that it has. If it has any, a failure with none of them is another bug.
  std::set<std::string> explanations = {};
  std::string subject = {};
  std::optional<double> size = {};  // See ErrorSize().
  bool is_size_recorded = false;    // Or else it is what its case shows now.
};

struct GateConfig {
  struct Model {
    std::string name;
    RunRecipe recipe;  // Its subject has no name unless it has one of its own.
  };

  std::string subject = "engine";
  std::vector<std::filesystem::path> folders = {};  // As `cases` lists them.
  std::vector<std::filesystem::path> cases = {};
  std::vector<Model> models = {};
  std::optional<FuzzRecipe> fuzz = {};
  bool may_decline_cases = false;  // Of the fuzzer, as unsupported.
  std::vector<Known> known = {};
  Profile profile = {};
};

GateConfig ReadGateConfig(const std::filesystem::path& path);

// With this subject and these models in it, and an empty folder for cases beside it. It overwrites
// nothing.
void WriteStarterConfig(const std::filesystem::path& path, const std::string& subject,
                        const std::vector<std::string>& models);

}  // namespace difftest::harness
