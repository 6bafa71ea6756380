#include <algorithm>
#include <array>

#include "harness/judge/judge_job.h"
#include "ir/onnx/types.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

bool IsLowered(std::string_view op_name) {
  const std::string_view dialect = op_name.substr(0, op_name.find('.'));
  return std::ranges::any_of(std::array{"linalg", "tosa", "stablehlo", "mhlo", "scf", "arith",
                                        "math", "tensor", "memref", "flow"},
                             [&](std::string_view lowered) { return dialect == lowered; });
}

}  // namespace

std::string WhyUnsupported(const Op& op, bool in_subject) {
  if (op.kind != OpKind::kOperator) return "";

  if (reference::Supports(op.name)) return in_subject ? "" : "the subject lacks this op";
  if (IsLowered(op.name))
    return "this is lowered code; give the model as it is in the torch dialect";
  if (onnx::IsOnnxOp(op.name)) {
    return std::ranges::count(op.name, '.') > 1 ? "difftest lacks this op of another domain"
                                                : "difftest lacks this op of ONNX's";
  }
  return in_subject ? "LibTorch lacks this op" : "neither the subject nor LibTorch has this op";
}

std::vector<OpResult> UnsupportedRows(const Program& program, const Function& entry,
                                      Subject& subject, const UnsupportedError& error) {
  std::vector<OpResult> rows;
  ForEachReachableOp(program, entry, [&](const Function& function, const Op& op) {
    std::string cause = WhyUnsupported(
        op, subject.is_ours() ? subject.Supports(op.name) : subject.Accepts(function, op));
    if (HasTrait(op.name, reference::Trait::kRandom) && !subject.is_ours()) cause = kUnseenDraw;
    if (subject.Shows(program, function, op) && subject.Accepts(function, op)) cause.clear();
    if (cause.empty() && &op == error.op()) cause = error.what();
    if (cause.empty()) return;
    OpResult& row = rows.emplace_back(FunctionRow(entry, Verdict::kUnsupported, cause));
    row.value = op.results.empty() ? "" : function.values[op.results[0]].key;
    row.op = op.name;
    row.line = op.location.line;
  });
  if (rows.empty()) rows.push_back(FunctionRow(entry, Verdict::kUnsupported, error.what()));
  return rows;
}

OpResult FunctionRow(const Function& function, Verdict verdict, const std::string& cause) {
  OpResult row;
  row.verdict = verdict;
  row.cause = cause;
  if (verdict == Verdict::kCrash) {
    row.symptom = Symptom::kCrash;
    row.detail = {.op = "function"};
  }
  row.function = row.value = function.name;
  row.op = "function";
  row.line = function.location.line;
  return row;
}

}  // namespace difftest::harness
