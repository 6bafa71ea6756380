#include "harness/campaign/plan.h"

#include <algorithm>

#include "fuzz/op_table.h"
#include "harness/files/case_folder.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "harness/traced_case.h"
#include "ir/onnx/types.h"
#include "ir/op_name.h"
#include "ir/read.h"

namespace difftest::harness {

std::vector<std::string> WantedOps(const Plan& plan) {
  for (const std::string& wanted : plan.ops) {
    if (std::ranges::none_of(fuzz::AllOps(),
                             [&](const fuzz::OpRow& op) { return SelectsOp(wanted, op.name); }))
      throw InputError(Format("--op {}: no op of that name has a generator", wanted));
  }
  std::vector<std::string> names;
  for (const fuzz::OpRow& op : fuzz::AllOps()) {
    // Few engines have ONNX's ops beside PyTorch's, so those are drawn only if they are asked for.
    const bool is_wanted =
        (plan.ops.empty() && (!onnx::IsOnnxOp(op.name) || !plan.models.empty())) ||
        std::ranges::any_of(plan.ops,
                            [&](const std::string& wanted) { return SelectsOp(wanted, op.name); });
    if (is_wanted) names.push_back(op.name);
  }
  return names;
}

std::vector<std::string> OpsOf(const Plan& plan) {
  const std::unique_ptr<Subject> subject = MakeLiveSubject(plan.subject, plan.settings);
  std::vector<std::string> names = WantedOps(plan);
  std::erase_if(names, [&](const std::string& op) {
    return !subject->Supports(op) || !reference::Supports(op);
  });
  return names;
}

bool DrawsOnnxOps(const Plan& plan) {
  const bool wants_some = std::ranges::any_of(OpsOf(plan), onnx::IsOnnxOp);
  const auto has_some = [&](const std::string& model) {
    return onnx::HasOnnxOps(ReadProgram(model, plan.blobs, plan.module));
  };
  return wants_some && (plan.models.empty() || std::ranges::any_of(plan.models, has_some));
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
    const Program program = ReadProgram(path, plan.blobs, plan.module);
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
