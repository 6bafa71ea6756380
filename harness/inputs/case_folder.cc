#include "harness/inputs/case_folder.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/base/json.h"
#include "harness/base/text.h"
#include "harness/base/toml.h"
#include "ir/case/program.h"
#include "ir/files/file.h"
#include "ir/files/safetensors.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

constexpr int kFormat = 1;
constexpr const char* kMil = "case.mil";

std::string InputBytes(const Runnable& runnable) {
  const Function& function = runnable.program.Entry();
  NamedTensors inputs;
  for (size_t i = 0; i < runnable.inputs.size(); ++i)
    inputs[function.values[function.body.arguments[i]].name] = runnable.inputs[i];
  return SafetensorsBytes({inputs});
}

std::string Section(std::string_view name, const std::vector<std::string>& lines) {
  return lines.empty() ? "" : Format("\n[{}]\n{}\n", name, Join(lines, "\n"));
}

std::string Tolerances(const Profile& profile) {
  std::string text;
  for (const auto& [op, rtol, atol, reason] : profile.tolerances) {
    text +=
        Section("[profile.tolerance]", {"op = " + Quoted(op), "rtol = " + Compact(rtol),
                                        "atol = " + Compact(atol), "reason = " + Quoted(reason)});
  }
  return text;
}

std::vector<std::string> Declarations(const SubjectSettings& settings) {
  std::vector<std::string> lines = {Format("threads = {}", settings.threads)};
  if (!settings.simd.empty()) lines.push_back("simd = " + Quoted(settings.simd));
  if (settings.opset > 0) lines.push_back(Format("opset = {}", settings.opset));
  if (settings.repeat > 1) lines.push_back(Format("repeat = {}", settings.repeat));
  std::vector<std::string> passes;
  for (const std::string& pass : settings.disabled_passes) passes.push_back(Quoted(pass));
  if (!passes.empty()) lines.push_back(Format("disabled_passes = [{}]", Join(passes)));
  return lines;
}

}  // namespace

CaseFiles FilesOf(const Case& c, const std::string& shows, const CaseFailure& failure,
                  const Profile& profile) {
  std::vector<std::string> fails = {"op = " + Quoted(failure.op), "kind = " + Quoted(failure.kind)};
  if (!failure.explanation.empty()) fails.push_back("explanation = " + Quoted(failure.explanation));
  return {{c.is_mil() ? kMil : kMlirFile, ToText(c)},
          {kInputsFile, InputBytes(ToProgram(c))},
          {kSettingsFile,
           Format("format = {}\nshows = {}\n{}{}{}", kFormat, Quoted(shows),
                  failure.size ? SizeLine(*failure.size) + "\n" : "",
                  Section("failure", fails) + Section("subject", Declarations(c.settings)),
                  Section("profile", Declarations(profile)) + Tolerances(profile))}};
}

void WriteCaseFolder(const fs::path& folder, const CaseFiles& files) {
  for (const auto& [name, contents] : files) WriteFile(folder / name, contents);
  for (const char* name :
       {kMil, kMlirFile, kScriptFile, kValuesFile, kOnnxFile, kRecordingFile, kReferenceFile}) {
    std::error_code ignored;
    if (!files.contains(name)) fs::remove(folder / name, ignored);
  }
}

CaseFiles ReadCaseFiles(const fs::path& folder) {
  CaseFiles files;
  for (const char* name : {kSettingsFile, kInputsFile, kMil, kMlirFile, kScriptFile, kValuesFile,
                           kOnnxFile, kRecordingFile, kReferenceFile}) {
    if (Exists(folder / name)) files[name] = FileContents(folder / name).text();
  }
  return files;
}

std::string ProgramText(const CaseFiles& files) {
  if (files.contains(kScriptFile)) {
    constexpr std::string_view kImport = "import torch\n\n";
    const std::string& script = files.at(kScriptFile);
    const size_t start = script.find(kImport);
    const size_t end = script.find("\nprint(", start);
    if (end != std::string::npos)
      return script.substr(start + kImport.size(), end - start - kImport.size());
  }
  const auto found = files.find(files.contains(kMil) ? kMil : kMlirFile);
  return found == files.end() ? "" : found->second;
}

CaseFiles MarkedKnown(CaseFiles files, const std::string& reason, std::optional<double> size) {
  std::vector<std::string> lines = Split(files[kSettingsFile], '\n');
  if (lines[0].starts_with("known = ")) lines.erase(lines.begin());
  std::erase_if(lines, [](std::string line) {
    std::erase_if(line, [](char c) { return c == ' ' || c == '\t'; });
    return line.starts_with("size=");
  });
  // A key that comes first is in no section.
  if (size) lines.insert(lines.begin(), SizeLine(*size));
  if (!reason.empty()) lines.insert(lines.begin(), "known = " + Quoted(reason));
  files[kSettingsFile] = Join(lines, "\n");
  return files;
}

std::string SizeLine(double size) { return Format("size = {:.3g}", size); }

bool IsCaseFolder(const fs::path& path) { return Exists(path / kSettingsFile); }

CaseFolder ReadCaseFolder(const fs::path& folder) {
  const TomlTable file = TomlTable::Read(folder / kSettingsFile);
  file.RequireFormat(kFormat);
  file.AllowOnly({"format", "shows", "source", "known", "size", "expected", "tolerance", "failure",
                  "subject", "profile"});
  const TomlTable failure = file.Table("failure");
  failure.AllowOnly({"op", "kind", "explanation"});
  const TomlTable subject = file.Table("subject");
  subject.AllowOnly({"threads", "simd", "disabled_passes", "opset", "repeat"});
  const std::vector<std::string> passes = subject.Texts("disabled_passes");
  try {
    subject::Validate({.disabled_passes = {passes.begin(), passes.end()}});
  } catch (const InputError& error) {
    subject.Fail("disabled_passes", Format("is wrong: {}", error.what()));
  }
  const bool has_inputs = !ReadTensorFile(folder / kInputsFile).tensors.empty();
  const bool has_only_onnx = Exists(folder / kOnnxFile) && !Exists(folder / kMlirFile);
  const char* other = has_only_onnx ? kOnnxFile : kMlirFile;
  return {.program = folder / (Exists(folder / kMil) ? kMil : other),
          .inputs = has_inputs ? folder / kInputsFile : "",
          .shows = file.Text("shows").value_or(""),
          .known = file.Has("known") ? file.RequiredText("known") : "",
          .failure = {failure.Text("op").value_or(""), failure.Text("kind").value_or(""),
                      failure.Text("explanation").value_or(""), file.Number("size", 0, INFINITY)},
          .settings = {static_cast<int>(subject.Whole("threads", 1, kMaxThreads).value_or(1)),
                       subject.Text("simd").value_or(""),
                       {passes.begin(), passes.end()},
                       static_cast<int>(subject.Whole("opset", 1, 1000).value_or(0)),
                       static_cast<int>(subject.Whole("repeat", 1, 1'000'000).value_or(1))},
          .profile = ProfileOf(file.Table("profile"), {}),
          .expected = file.NumberLists("expected"),
          .tolerance = file.Number("tolerance", 0, 1).value_or(0)};
}

}  // namespace difftest::harness
