#include "harness/inputs/retype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "ir/case/program.h"
#include "ir/format.h"
#include "ir/onnx/types.h"
#include "reference/narrowing.h"

namespace difftest::harness {
namespace {

constexpr std::array kRetyped = {DType::kF16, DType::kBF16, DType::kF32};

bool IsRetyped(DType dtype) { return std::ranges::count(kRetyped, dtype) > 0; }

double KeepingLargest(double x, DType to) {
  return std::abs(x) == RangeOf(DType::kF32).highest ? std::copysign(RangeOf(to).highest, x) : x;
}

Tensor Converted(const Tensor& x, DType to) {
  if (!x.defined() || x.dtype() == to) return x;
  Tensor y(to, x.shape());
  const double largest = RangeOf(DType::kF32).highest;
  VisitDType(to, [&]<typename T> {
    for (int64_t i = 0; T& element : y.elements<T>()) {
      const double value = x.At(i++);
      element = FromDouble<T>(std::abs(value) == largest ? KeepingLargest(value, to) : value);
    }
  });
  return y;
}

void RetypeValue(Type& type, DType to) {
  if (!type.dtype || !IsRetyped(*type.dtype)) return;
  const bool is_mil = type.text.find("fp") != std::string::npos;
  const std::string old = is_mil ? MilName(*type.dtype) : std::string(Name(*type.dtype));
  if (const size_t at = type.text.rfind(old); at != std::string::npos)
    type.text.replace(at, old.size(), is_mil ? MilName(to) : Name(to));
  type.dtype = to;
}

class FunctionRetyper {
 public:
  FunctionRetyper(Function& function, DType to) : function_(function), to_(to) {}

  // Returns the weights that have to stay as they are.
  std::set<size_t> Run() {
    std::set<ValueId> sizing;
    ForEachOp(function_, [&](const Function&, const Op& op) {
      for (size_t i = 0; i < op.operand_names.size(); ++i) {
        if (reference::GivesSizes(op, i)) sizing.insert(op.operands[i]);
      }
    });
    std::set<size_t> kept;
    std::set<ValueId> kept_values;
    ForEachOp(function_, [&](const Function&, const Op& op) {
      if (op.kind != OpKind::kWeight || !sizing.contains(op.results[0])) return;
      kept.insert(op.target);
      kept_values.insert(op.results[0]);
    });
    for (ValueId id = 0; id < function_.values.size(); ++id) {
      if (!kept_values.contains(id)) RetypeValue(function_.values[id].type, to_);
    }
    // Some of ONNX's results are f32 whatever their op reads.
    ForEachOp(function_, [&](const Function&, const Op& op) {
      if (op.name == "onnx.LayerNormalization" || op.name == "onnx.DynamicQuantizeLinear") {
        for (const ValueId id : op.results | std::views::drop(1))
          function_.values[id].type.dtype = std::nullopt;
      }
    });
    Rewrite(function_.body);
    return kept;
  }

 private:
  void Rewrite(Block& block) {
    std::vector<Op> ops;
    for (Op& op : block.ops) {
      if (auto* number = std::get_if<double>(&op.constant)) *number = KeepingLargest(*number, to_);
      if (op.kind == OpKind::kConstant) constants_[op.results[0]] = op.constant;
      if (op.kind == OpKind::kAlias && constants_.contains(op.operands[0]))
        constants_[op.results[0]] = constants_.at(op.operands[0]);
      for (size_t i = 0; op.kind == OpKind::kOperator && i < op.operands.size(); ++i) {
        const std::optional<Constant> replacement = Replacement(op, i);
        if (!replacement) continue;
        // A constant of its own, since the same 6 may be a size elsewhere.
        Value value = function_.values[op.operands[i]];
        value.key = value.name += Format("_{}", function_.values.size());
        op.operands[i] = function_.values.size();
        function_.values.push_back(std::move(value));
        const char* name = op.operand_names.empty() ? "constant" : "mil.argument";
        ops.push_back({OpKind::kConstant, name, op.location, {}, {op.operands[i]}, *replacement});
      }
      for (Block& region : op.regions) Rewrite(region);
      ops.push_back(std::move(op));
    }
    block.ops = std::move(ops);
  }

  std::optional<Constant> Replacement(const Op& op, size_t operand) const {
    const auto found = constants_.find(op.operands[operand]);
    if (found == constants_.end()) return std::nullopt;
    const Constant& constant = found->second;
    for (const DType dtype : kRetyped) {
      if (constant == Constant(MilName(dtype)) && !op.operand_names.empty()) return MilName(to_);
      if (onnx::IsOnnxOp(op.name) && constant == Constant(onnx::CodeOf(dtype)) &&
          (op.operand_names[operand] == "to" || op.operand_names[operand].ends_with("dtype")))
        return onnx::CodeOf(to_);
      if (constant == Constant(ScalarTypeCode(dtype)) &&
          std::ranges::count(reference::DTypeOperands(op.name), operand) > 0)
        return ScalarTypeCode(to_);
    }
    // LibTorch refuses to fill a tensor with a number that overflows it.
    const auto* number = std::get_if<double>(&constant);
    const auto is = [&](std::string_view part) { return op.name.find(part) != std::string::npos; };
    const bool fills =
        is("fill") || is("full") || is("where") || is("scalar_tensor") || is("clamp");
    if (fills && number != nullptr && std::abs(*number) > RangeOf(to_).highest)
      return RoundTo(to_, *number);
    return std::nullopt;
  }

  Function& function_;
  DType to_;
  std::map<ValueId, Constant> constants_;
};

}  // namespace

Program Retype(const Program& program, DType dtype) {
  Program retyped = program;
  retyped.default_float = dtype;
  std::set<size_t> kept;
  for (Function& function : retyped.functions) kept.merge(FunctionRetyper(function, dtype).Run());
  for (Slot& slot : retyped.slots) RetypeValue(slot.type, dtype);
  for (size_t i = 0; Weight& weight : retyped.weights) {
    if (kept.contains(i++) || !IsRetyped(weight.dtype)) continue;
    weight.dtype = dtype;
    weight.data = Converted(weight.data, dtype);
  }
  return retyped;
}

std::vector<reference::Job> Retype(const std::vector<reference::Job>& jobs,
                                   const Program& retyped) {
  std::vector<reference::Job> results;
  std::vector<Tensor> weights;
  for (size_t i = 0; i < retyped.weights.size(); ++i)
    weights.push_back(Converted(jobs.at(0).weights[i], retyped.weights[i].dtype));
  for (const reference::Job& job : jobs) {
    reference::Job& result = results.emplace_back(&retyped, &retyped.Entry(job.function->name),
                                                  weights, job.inputs, job.frame);
    for (Tensor& input : result.inputs)
      input = IsRetyped(input.dtype()) ? Converted(input, retyped.default_float) : input;
  }
  return results;
}

bool HasHalfPrecision(const Program& program) {
  return std::ranges::any_of(program.functions, [](const Function& function) {
    return std::ranges::any_of(function.values, [](const Value& value) {
      return IsHalf(value.type.dtype.value_or(DType::kF32));
    });
  });
}

}  // namespace difftest::harness
