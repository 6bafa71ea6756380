#include "harness/run.h"

#include <algorithm>
#include <chrono>
#include <format>
#include <set>

#include "harness/judge/drift.h"
#include "harness/judge/judge.h"
#include "harness/judge/narrow.h"
#include "harness/subjects/dump.h"
#include "harness/text.h"

namespace difftest::harness {
namespace {

bool IsLowered(std::string_view op_name) {
  const std::string_view dialect = op_name.substr(0, op_name.find('.'));
  return std::ranges::any_of(std::array{"linalg", "tosa", "stablehlo", "mhlo", "scf", "arith",
                                        "math", "tensor", "memref", "flow"},
                             [&](std::string_view lowered) { return dialect == lowered; });
}

// Why the op cannot run; empty if its name is known to both sides.
std::string WhyUnsupported(const Op& op, const Subject& subject) {
  if (op.kind != OpKind::kOperator) return "";
  const bool in_subject = subject.Supports(op.name);
  if (reference::Supports(op.name)) return in_subject ? "" : "the subject lacks this op";
  if (IsLowered(op.name))
    return "this is lowered code; give the model as it is in the torch dialect";
  return in_subject ? "LibTorch lacks this op" : "neither the subject nor LibTorch has this op";
}

class ModelRun {
 public:
  ModelRun(const Program& program, Subject& subject, const RunOptions& options)
      : program_(program),
        subject_(subject),
        options_(options),
        result_{.subject = subject.name()} {}

  RunResult Run() {
    // An op in a branch may never run, but there is no point in making data for one that must.
    std::vector<const Function*> functions;
    for (const Function* function : ChooseFunctions(program_, options_.function)) {
      if (std::ranges::all_of(function->body.ops,
                              [&](const Op& op) { return WhyUnsupported(op, subject_).empty(); })) {
        functions.push_back(function);
      } else {
        ListUnsupported(*function, UnsupportedError(""));
      }
    }
    if (!functions.empty()) JudgeAll(functions);
    result_.verdict = OverallVerdict();
    return std::move(result_);
  }

 private:
  template <typename Work>
  void Timed(const std::string& phase, const Work& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    result_.seconds[phase] +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  void JudgeAll(const std::vector<const Function*>& functions) {
    Data data;
    Timed("data", [&] { data = Prepare(program_, functions, options_.data); });
    result_.assumed = data.assumed;
    result_.warnings = data.warnings;
    for (const reference::Job& job : data.jobs) {
      for (size_t i = 0; i < job.inputs.size(); ++i) {
        result_.inputs.emplace_back(job.function->name,
                                    job.function->values[job.function->body.arguments[i]].key,
                                    job.inputs[i].dtype(), job.inputs[i].shape());
      }
      try {
        if (const std::optional<Observations> observations = RunSubject(job))
          JudgeFunction(job, *observations);
      } catch (const UnsupportedError& error) {
        ListUnsupported(*job.function, error);
      }
    }
    WarnOfUnusedValues();
    if (!options_.save.empty()) SaveDump(options_.save, observed_, data, options_.data.seed);
  }

  std::optional<Observations> RunSubject(const reference::Job& job) {
    try {
      Observations observations;
      Timed("subject", [&] { observations = subject_.Run(job, {}); });
      return observations;
    } catch (const UnsupportedError&) {
      throw;
    } catch (const std::exception& error) {
      // The subject is right to throw if the reference refuses the program too.
      reference::Native(job).Run();
      AddRow(*job.function, Verdict::kCrash, error.what());
      return std::nullopt;
    }
  }

  void JudgeFunction(const reference::Job& job, const Observations& observations) {
    Judgement judgement;
    Timed("judge", [&] { judgement = Judge(job, observations); });
    const bool diverges = std::ranges::any_of(judgement.ops, Fails, &OpResult::verdict);
    if (diverges) Timed("judge", [&] { NarrowRegions(job, subject_, judgement.ops); });
    if (diverges || options_.measure_drift)
      Timed("drift", [&] { MeasureDrift(job, observations, judgement.ops); });

    result_.ops.insert(result_.ops.end(), judgement.ops.begin(), judgement.ops.end());
    result_.outputs.insert(result_.outputs.end(), judgement.outputs.begin(),
                           judgement.outputs.end());
    outputs_are_supported_ &= judgement.outputs_are_supported;
    used_keys_.merge(judgement.used_keys);
    if (!judgement.dead_values.empty()) {
      result_.warnings.push_back(std::format(
          "dead values, constant or not finite, prove little: {}", Abridge(judgement.dead_values)));
    }
    observed_.insert(observations.values.begin(), observations.values.end());
    if (!observations.outputs) return;
    // A result that a cast or a call hands on has a name of its own.
    for (size_t i = 0; i < std::min(judgement.outputs.size(), observations.outputs->results.size());
         ++i) {
      observed_.emplace(judgement.outputs[i].value, observations.outputs->results[i]);
      used_keys_.insert(judgement.outputs[i].value);
    }
  }

  void WarnOfUnusedValues() {
    std::vector<std::string> unused;
    for (const auto& [key, value] : observed_) {
      if (!used_keys_.contains(key)) unused.push_back(key);
    }
    if (!unused.empty()) {
      result_.warnings.push_back(
          std::format("the model computes no value called {}", Abridge(unused)));
    }
  }

  OpResult& AddRow(const Function& function, Verdict verdict, const std::string& cause) {
    OpResult& row = result_.ops.emplace_back();
    row.verdict = verdict;
    row.cause = cause;
    row.function = row.value = function.name;
    row.op = "function";
    row.line = function.location.line;
    return row;
  }

  // Lists the op that `error` names, and every other that a side does not know.
  void ListUnsupported(const Function& entry, const UnsupportedError& error) {
    const size_t before = result_.ops.size();
    ForEachReachableOp(program_, entry, [&](const Function& function, const Op& op) {
      std::string cause = WhyUnsupported(op, subject_);
      if (cause.empty() && &op == error.op()) cause = error.what();
      if (cause.empty()) return;
      OpResult& row = AddRow(entry, Verdict::kUnsupported, cause);
      row.value = op.results.empty() ? "" : function.values[op.results[0]].key;
      row.op = op.name;
      row.line = op.location.line;
    });
    if (result_.ops.size() == before) AddRow(entry, Verdict::kUnsupported, error.what());
  }

  Verdict OverallVerdict() const {
    for (const Verdict verdict : {Verdict::kCrash, Verdict::kDiverge, Verdict::kUnsupported}) {
      if (std::ranges::count(result_.ops, verdict, &OpResult::verdict) > 0) return verdict;
    }
    const bool judged_any = std::ranges::any_of(result_.ops, Passes, &OpResult::verdict);
    return outputs_are_supported_ && judged_any ? Verdict::kAgree : Verdict::kInconclusive;
  }

  const Program& program_;
  Subject& subject_;
  const RunOptions& options_;
  RunResult result_;
  NamedTensors observed_;
  std::set<std::string> used_keys_;
  bool outputs_are_supported_ = true;
};

}  // namespace

RunResult RunModel(const Program& program, Subject& subject, const RunOptions& options) {
  return ModelRun(program, subject, options).Run();
}

}  // namespace difftest::harness
