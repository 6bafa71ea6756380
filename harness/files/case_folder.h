#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "fuzz/case.h"
#include "harness/files/profile.h"

// A case as a folder: its program, its inputs and case.toml. docs/files.md has the format.
namespace difftest::harness {

// The contents of each, by name.
using CaseFiles = std::map<std::string, std::string>;

// `c` has to be evaluated. `shows` is one sentence for whoever opens the folder.
CaseFiles FilesOf(const fuzz::Case& c, const std::string& shows, const Profile& profile);

// Replaces the case that the folder held, if it held one.
void WriteCaseFolder(const std::filesystem::path& folder, const CaseFiles& files);

struct CaseFolder {
  std::filesystem::path program;
  std::filesystem::path inputs;  // Empty if the program takes none.
  std::string shows;
  fuzz::Settings settings;
  Profile profile;
  // For each result, if they are given: its elements, or one that stands for all.
  std::vector<std::vector<double>> expected;
  double tolerance = 0;  // Of those, relative to each.
};

bool IsCaseFolder(const std::filesystem::path& path);

// Throws InputError.
CaseFolder ReadCaseFolder(const std::filesystem::path& folder);

}  // namespace difftest::harness
