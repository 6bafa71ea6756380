#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/judge/profiles.h"
#include "ir/case/case.h"

// A case as a folder: its program, its inputs and case.toml. docs/reference/files.md has the
// format.
namespace difftest::harness {

inline constexpr int kMaxThreads = 256;

// The contents of each, by name.
using CaseFiles = std::map<std::string, std::string>;

inline constexpr const char* kSettingsFile = "case.toml";
inline constexpr const char* kMlirFile = "case.mlir";
inline constexpr const char* kInputsFile = "inputs.safetensors";
// What a case may have besides: the PyTorch script, what a dump held, and its translation.
inline constexpr const char* kScriptFile = "repro.py";
inline constexpr const char* kValuesFile = "values.safetensors";
inline constexpr const char* kOnnxFile = "case.onnx";
// One that was saved from Python has these two, and the subject's values.
inline constexpr const char* kRecordingFile = "recording.json";
inline constexpr const char* kReferenceFile = "reference.safetensors";

// How a case failed when it was made. All is empty if that is not on record.
struct CaseFailure {
  std::string op = {};
  std::string kind = {};            // A Symptom's name.
  std::string explanation = {};     // Its kind, if it had one.
  std::optional<double> size = {};  // See ErrorSize().
};

// `c` has to be evaluated. `shows` is one sentence for whoever opens the folder.
CaseFiles FilesOf(const Case& c, const std::string& shows, const CaseFailure& failure,
                  const Profile& profile);

// Replaces the case that the folder held, if it held one.
void WriteCaseFolder(const std::filesystem::path& folder, const CaseFiles& files);

CaseFiles ReadCaseFiles(const std::filesystem::path& folder);
// As a person would read it: the data and the calls of its script, or else its program.
std::string ProgramText(const CaseFiles& files);
// With that reason and that size in place of those that it had, or with none.
CaseFiles MarkedKnown(CaseFiles files, const std::string& reason, std::optional<double> size = {});
// "size = 0.0027", as a case and the gate's settings spell it.
std::string SizeLine(double size);

struct CaseFolder {
  std::filesystem::path program;
  std::filesystem::path inputs;  // Empty if the program takes none.
  std::string shows;
  std::string known;  // If the case is a known divergence: why that is put up with.
  CaseFailure failure;
  SubjectSettings settings;
  Profile profile;
  // For each result, if they are given: its elements, or one that stands for all.
  std::vector<std::vector<double>> expected;
  double tolerance = 0;  // Of those, relative to each.
};

bool IsCaseFolder(const std::filesystem::path& path);

// Throws InputError.
CaseFolder ReadCaseFolder(const std::filesystem::path& folder);

}  // namespace difftest::harness
