#include "harness/results/publish.h"

#include <set>

#include "harness/base/text.h"
#include "harness/results/gate/gate.h"
#include "harness/results/hints.h"
#include "ir/files/file.h"
#include "ir/format.h"

namespace difftest::harness {

void AddPythonCheck(PythonCheck& check, Store& store) {
  constexpr size_t kMostBytes = 256 << 20;
  if (check.run.id) return;
  store.AddRun(check.run);
  const OpResult* row = check.run.FindRow();
  if (row == nullptr || !check.files) return;
  const std::map<std::string, FileContents> contents = {
      {kMlirFile, FileContents(check.files->program)},
      {kInputsFile, FileContents(check.files->inputs)},
      {kValuesFile, FileContents(check.files->values)},
      {kReferenceFile, FileContents(check.files->reference)},
      {kRecordingFile, FileContents(check.files->recording)}};
  size_t bytes = 0;
  for (const auto& [name, file] : contents) bytes += file.text().size();
  if (bytes > kMostBytes) return;

  Finding finding = store.GetFinding(row->finding.value_or(0));
  finding.row = *row;
  finding.ops = std::ssize(check.run.ops);
  finding.elements = 0;
  for (const Port& input : check.run.inputs) finding.elements += ElementCount(input.shape);
  finding.files = {{kSettingsFile, "format = 1\n"}};
  for (const auto& [name, file] : contents) finding.files[name] = file.text();
  store.KeepReduced(finding, check.run.id.value_or(0));
}

GateRecord AddTests(const std::vector<PythonCheck>& checks, const std::vector<std::string>& command,
                    Store& store) {
  GateRecord record = {
      .config = "pytest", .command = command, .environment = DescribeEnvironment()};
  Gate gate({});
  std::set<std::string> subjects;
  for (const PythonCheck& check : checks) {
    double seconds = 0;
    for (const auto& [phase, own] : check.run.seconds) seconds += own;
    gate.AddRun("test", check.name, check.run, seconds);
    record.seconds += seconds;
    subjects.insert(SubjectTitle(check.run.subject));
  }
  if (checks.empty())
    gate.Add({"test", "pytest", Check::Status::kInconclusive, "no test made a check"});
  record.subject = Abridge({subjects.begin(), subjects.end()}, 3);
  record.checks = gate.checks();
  store.AddGate(record);
  return record;
}

}  // namespace difftest::harness
