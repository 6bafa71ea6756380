#include "harness/files/case_folder.h"

#include "fuzz/program.h"
#include "harness/files/toml.h"
#include "harness/text.h"
#include "ir/files/file.h"
#include "ir/files/safetensors.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

constexpr int kFormat = 1;
constexpr const char* kSettings = "case.toml";
constexpr const char* kInputs = "inputs.safetensors";
constexpr const char* kMlir = "case.mlir";
constexpr const char* kMil = "case.mil";

bool Exists(const fs::path& path) {
  std::error_code ignored;  // Reading the file reports whatever matters.
  return fs::exists(path, ignored);
}

std::string InputBytes(const fuzz::Runnable& runnable) {
  const Function& function = runnable.program.Entry();
  TensorFile file;
  for (size_t i = 0; i < runnable.inputs.size(); ++i)
    file.tensors[function.values[function.body.arguments[i]].name] = runnable.inputs[i];
  std::string bytes = SafetensorsHeader(file);
  for (const auto* entry : InStorageOrder(file.tensors))
    bytes.append(entry->second.data<char>(), entry->second.bytes().size());
  return bytes;
}

std::string Section(std::string_view name, const std::vector<std::string>& lines) {
  return lines.empty() ? "" : Format("\n[{}]\n{}\n", name, Join(lines, "\n"));
}

std::vector<std::string> Declarations(const fuzz::Settings& settings) {
  std::vector<std::string> lines = {Format("threads = {}", settings.threads)};
  if (!settings.simd.empty()) lines.push_back("simd = " + Quoted(settings.simd));
  std::vector<std::string> passes;
  for (const std::string& pass : settings.disabled_passes) passes.push_back(Quoted(pass));
  if (!passes.empty()) lines.push_back(Format("disabled_passes = [{}]", Join(passes)));
  return lines;
}

}  // namespace

CaseFiles FilesOf(const fuzz::Case& c, const std::string& shows, const Profile& profile) {
  return {{c.is_mil() ? kMil : kMlir, fuzz::ToText(c)},
          {kInputs, InputBytes(fuzz::ToProgram(c))},
          {kSettings, Format("format = {}\nshows = {}\n{}{}", kFormat, Quoted(shows),
                             Section("subject", Declarations(c.settings)),
                             Section("profile", Declarations(profile)))}};
}

void WriteCaseFolder(const fs::path& folder, const CaseFiles& files) {
  for (const auto& [name, contents] : files) WriteFile(folder / name, contents);
  std::error_code ignored;
  fs::remove(folder / (files.contains(kMil) ? kMlir : kMil), ignored);
}

bool IsCaseFolder(const fs::path& path) { return Exists(path / kSettings); }

CaseFolder ReadCaseFolder(const fs::path& folder) {
  const TomlTable file = TomlTable::Read(folder / kSettings);
  const std::optional<double> format = file.Number("format", 1, 1e9);
  if (!format) file.Fail("format", Format("is missing; it is {} for this difftest", kFormat));
  if (format > kFormat) file.Fail("format", "is that of a newer difftest");
  file.AllowOnly({"format", "shows", "source", "expected", "tolerance", "subject", "profile"});
  const TomlTable subject = file.Table("subject");
  subject.AllowOnly({"threads", "simd", "disabled_passes"});
  const std::vector<std::string> passes = subject.Texts("disabled_passes");
  try {
    subject::Validate({.disabled_passes = {passes.begin(), passes.end()}});
  } catch (const InputError& error) {
    subject.Fail("disabled_passes", Format("is wrong: {}", error.what()));
  }
  const bool has_inputs = !ReadTensorFile(folder / kInputs).tensors.empty();
  return {.program = folder / (Exists(folder / kMil) ? kMil : kMlir),
          .inputs = has_inputs ? folder / kInputs : "",
          .shows = file.Text("shows").value_or(""),
          .settings = {static_cast<int>(subject.Number("threads", 1, 256).value_or(1)),
                       subject.Text("simd").value_or(""),
                       {passes.begin(), passes.end()}},
          .profile = ProfileOf(file.Table("profile"), {}),
          .expected = file.NumberLists("expected"),
          .tolerance = file.Number("tolerance", 0, 1).value_or(0)};
}

}  // namespace difftest::harness
