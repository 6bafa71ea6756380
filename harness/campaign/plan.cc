#include "harness/campaign/plan.h"

#include <algorithm>

#include "fuzz/op_table.h"
#include "harness/files/case_folder.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "harness/traced_case.h"
#include "ir/read.h"

namespace difftest::harness {
std::vector<std::string> OpsOf(const Plan& plan) {
  const std::unique_ptr<Subject> subject = MakeLiveSubject(plan.subject, plan.settings);
  for (const std::string& wanted : plan.ops) {
    if (std::ranges::none_of(fuzz::AllOps(),
                             [&](const fuzz::OpRow& op) { return SelectsOp(wanted, op.name); }))
      throw InputError(Format("--op {}: no op of that name has a generator", wanted));
  }
  std::vector<std::string> names;
  for (const fuzz::OpRow& op : fuzz::AllOps()) {
    const bool is_wanted =
        plan.ops.empty() || std::ranges::any_of(plan.ops, [&](const std::string& wanted) {
          return SelectsOp(wanted, op.name);
        });
    if (is_wanted && subject->Supports(op.name) && reference::Supports(op.name))
      names.push_back(op.name);
  }
  return names;
}

std::vector<fuzz::Case> TraceModels(const Plan& plan) {
  std::vector<fuzz::Case> models;
  for (std::filesystem::path path : plan.models) {
    DataOptions data = plan.data;
    if (IsCaseFolder(path)) {
      const CaseFolder folder = ReadCaseFolder(path);
      path = folder.program;
      data.inputs = folder.inputs;
    }
    const Program program = ReadProgram(path, plan.blobs);
    try {
      for (const reference::Job& job :
           Prepare(program, ChooseFunctions(program, plan.function), data).jobs)
        models.push_back(TraceCase(job).whole);
    } catch (const UnsupportedError& error) {
      if (error.op() == nullptr) throw;
      throw UnsupportedError(Format("{}:{}: {}: {}", program.path, error.op()->location.line,
                                    error.op()->name, error.what()));
    }
  }
  return models;
}

}  // namespace difftest::harness
