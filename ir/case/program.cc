#include "ir/case/program.h"

#include <algorithm>
#include <array>

#include "ir/format.h"
#include "ir/mil/parser.h"
#include "ir/mil/printer.h"
#include "ir/mlir/onnx_ops.h"
#include "ir/mlir/printer.h"
#include "ir/mlir/types.h"
#include "ir/onnx/types.h"
#include "ir/onnx/writer.h"

namespace difftest {
namespace {

enum class Purpose : uint8_t { kRun, kPrint, kEvaluate };

std::string Sizes(const Shape& shape, std::string_view separator) {
  std::string text;
  for (const int64_t size : shape)
    text.append(text.empty() ? "" : separator) += std::to_string(size);
  return text;
}

bool IsUnknown(const Variable& x) { return x.other_type.empty() && !x.contents.defined(); }

// Its variable holds the pairs.
bool GivesComplex(const Step& step) {
  return step.op == "aten._fft_r2c" || step.op == "aten.view_as_complex";
}

bool GivesList(const Step& step) {
  return step.op.starts_with("aten.split") || step.op == "aten.chunk" ||
         step.op == "aten.unbind.int";
}

// MIL has no attributes but strings: numbers are tensors.
Tensor AsMilConstant(const Argument& argument) {
  if (const auto* flag = std::get_if<bool>(&argument.value))
    return Tensor::Full(DType::kBool, {}, *flag ? 1 : 0);
  if (const auto* whole = std::get_if<int64_t>(&argument.value))
    return Tensor::Full(DType::kI32, {}, static_cast<double>(*whole));
  if (const auto* ints = std::get_if<Ints>(&argument.value)) {
    return Tensor::Of(argument.name.ends_with("_mask") ? DType::kBool : DType::kI32,
                      {std::ssize(*ints)}, {ints->begin(), ints->end()});
  }
  return Tensor::Full(DType::kF32, {}, std::get<double>(argument.value));
}

class Translator {
 public:
  Translator(const Case& c, Purpose purpose)
      : case_(c),
        purpose_(purpose),
        is_mil_(c.is_mil()),
        is_mutable_(c.writes_in_place()),
        ids_(c.variables.size()) {}

  Runnable Run(const Refs* results = nullptr) {
    for (size_t i = 0; i < ids_.size(); ++i) {
      const Variable& x = case_.variables[i];
      if (x.source != Variable::Source::kInput) continue;
      ids_[i] = AddValue(Format("x{}", inputs_.size()), TensorType(x.dtype, x.shape, is_mutable_));
      function_.body.arguments.push_back(function_.values.size() - 1);
      inputs_.push_back(x.contents);
    }
    std::vector<bool> is_read(ids_.size());
    for (const Step& step : case_.steps) {
      ++line_;
      ForEachRead(step, [&](Ref ref) { is_read[ref.index] = true; });
      if (!IsSettled(step)) AddStep(step);
    }
    for (const Ref ref : results != nullptr ? *results : Refs())
      function_.body.results.push_back(IdOf(ref));
    for (size_t i = 0; results == nullptr && i < ids_.size(); ++i) {
      const Variable& x = case_.variables[i];
      if (!x.is_leaf() &&
          (purpose_ == Purpose::kEvaluate ? IsUnknown(x)
                                          : x.is_returned || (!is_read[i] && !x.is_ignored)))
        function_.body.results.push_back(IdOf({i}));
    }
    Program program = {.path = "case", .sha256 = "", .weights = std::move(weights_)};
    if (is_mil_) program.header = "program(1.3)";
    if (case_.is_onnx()) function_.opset = onnx::OpsetName(case_.onnx_opset);
    program.functions.push_back(std::move(function_));
    return {std::move(program), std::move(inputs_), &case_};
  }

 private:
  // Without writes, a step that was evaluated need not run again: its contents stand in for it.
  bool IsSettled(const Step& step) const {
    return purpose_ == Purpose::kEvaluate && !is_mutable_ && !step.results.empty() &&
           std::ranges::all_of(step.results,
                               [&](Ref ref) { return case_[ref].contents.defined(); }) &&
           !GivesQuantized(case_, &step) && !GivesComplex(step);
  }

  Type TensorType(DType dtype, const Shape& shape, bool is_mutable,
                  bool is_quantized = false) const {
    Type type = {Type::Kind::kTensor, shape, dtype, is_mutable};
    if (purpose_ != Purpose::kPrint) return type;
    if (is_mil_) {
      type.text = shape.empty() ? MilName(dtype)
                                : Format("tensor<{}, [{}]>", MilName(dtype), Sizes(shape, ", "));
      return type;
    }
    const std::string element =
        is_quantized ? "!torch.q" + MilName(dtype) : std::string(mlir::ElementName(dtype));
    type.text =
        Format("!torch.{}<[{}],{}>", is_mutable ? "tensor" : "vtensor", Sizes(shape, ","), element);
    return type;
  }

  Type ResultType(const Step& step, const Variable& y) const {
    if (!y.other_type.empty()) return {.text = std::string(y.other_type)};
    // A tensor that is resized in place has no one shape.
    const bool is_resized = std::ranges::count(case_.steps, "aten.resize_", &Step::op) > 0;
    if (purpose_ == Purpose::kPrint && ((IsUnknown(y) && !y.has_type) || is_resized) && !is_mil_)
      return {.text = is_mutable_ ? "!torch.tensor" : "!torch.vtensor"};
    if (purpose_ == Purpose::kPrint && GivesComplex(step)) {
      return {.text = Format("!torch.vtensor<[{}],complex<{}>>",
                             Sizes({y.shape.begin(), y.shape.end() - 1}, ","), Name(y.dtype))};
    }
    if (purpose_ == Purpose::kPrint)
      return TensorType(y.dtype, y.shape, is_mutable_, GivesQuantized(case_, &step));
    return {Type::Kind::kTensor, std::nullopt,
            y.declares_dtype ? std::optional(y.dtype) : std::nullopt, is_mutable_};
  }

  ValueId AddValue(const std::string& name, Type type) {
    function_.values.push_back({name, std::move(type), name});
    return function_.values.size() - 1;
  }

  ValueId Define(Op op, std::string_view prefix, Type type) {
    op.location = {line_, 1};
    op.results = {AddValue(std::string(prefix) + std::to_string(helpers_++), std::move(type))};
    return function_.body.ops.emplace_back(std::move(op)).results[0];
  }

  ValueId AddWeight(const Tensor& x, std::string_view mil_op) {
    const ValueId id = Define({.kind = OpKind::kWeight,
                               .name = std::string(mil_op),
                               .location = {},
                               .target = weights_.size()},
                              "w", TensorType(x.dtype(), x.shape(), false));
    weights_.push_back({{function_.values[id].name}, x.dtype(), x.shape(), x});
    return id;
  }

  ValueId AddConstant(Constant constant, std::string type) {
    return Define({.kind = OpKind::kConstant,
                   .name = std::string(mil::kArgument),
                   .location = {},
                   .constant = std::move(constant)},
                  "c", {.text = std::move(type)});
  }

  ValueId AddList(std::vector<ValueId> items, std::string type) {
    return Define({OpKind::kPack, std::string(mil::kArgument), {}, std::move(items)}, "c",
                  {.kind = Type::Kind::kList, .text = std::move(type)});
  }

  ValueId IdOf(Ref ref) {
    std::optional<ValueId>& id = ids_[ref.index];
    if (!id) id = AddWeight(case_[ref].contents, mil::kConst);
    return *id;
  }

  ValueId AddOperand(const Argument& argument) {
    const Operand& value = argument.value;
    if (const auto* ref = std::get_if<Ref>(&value)) return IdOf(*ref);
    std::vector<ValueId> items;
    if (const auto* refs = std::get_if<Refs>(&value)) {
      for (const Ref item : *refs)
        items.push_back(item == kGap ? AddConstant(kNone, "!torch.none") : IdOf(item));
      return AddList(items, argument.name == "indices" ? "!torch.list<optional<vtensor>>"
                                                       : "!torch.list<vtensor>");
    }
    if (const auto* reals = std::get_if<Reals>(&value)) {
      for (const double item : *reals) items.push_back(AddConstant(item, "!torch.float"));
      return AddList(items, "!torch.list<float>");
    }
    if (const auto* text = std::get_if<std::string>(&value))
      return AddConstant(*text, is_mil_ ? "string" : "!torch.str");
    if (is_mil_) return AddWeight(AsMilConstant(argument), mil::kArgument);
    if (const auto* flag = std::get_if<bool>(&value)) return AddConstant(*flag, "!torch.bool");
    if (const auto* whole = std::get_if<int64_t>(&value)) return AddConstant(*whole, "!torch.int");
    if (const auto* real = std::get_if<double>(&value)) return AddConstant(*real, "!torch.float");
    const auto* ints = std::get_if<Ints>(&value);
    if (ints == nullptr) return AddConstant(kNone, "!torch.none");
    for (const int64_t item : *ints) items.push_back(AddConstant(item, "!torch.int"));
    if (argument.name != "tuple") return AddList(items, "!torch.list<int>");
    std::string fields = "int";
    for (size_t i = 1; i < items.size(); ++i) fields += ", int";
    const ValueId tuple = AddList(items, Format("!torch.tuple<{}>", fields));
    function_.values[tuple].type.kind = Type::Kind::kTuple;
    return tuple;
  }

  void AddStep(const Step& step) {
    Op op = {.name = step.op, .location = {line_, 1}};
    const bool has_names = is_mil_ || case_.is_onnx();
    for (const Argument& argument : step.arguments) {
      if (has_names && std::holds_alternative<std::monostate>(argument.value)) continue;
      if (step.op == "runtime.assert" && argument.name == "message") {
        op.constant = std::get<std::string>(argument.value);
        continue;
      }
      op.operands.push_back(AddOperand(argument));
      if (has_names) op.operand_names.push_back(argument.name);
    }
    if (purpose_ == Purpose::kPrint && GivesList(step)) {
      const ValueId list =
          Define(std::move(op), "c", {.kind = Type::Kind::kList, .text = "!torch.list<vtensor>"});
      op = {OpKind::kUnpack, "", {line_, 1}, {list}};
    }
    for (const Ref result : step.results) {
      op.results.push_back(AddValue(Format("y{}", results_++), ResultType(step, case_[result])));
      ids_[result.index] = op.results.back();
    }
    function_.body.ops.push_back(std::move(op));
  }

  const Case& case_;
  Purpose purpose_;
  bool is_mil_;
  bool is_mutable_;
  std::vector<std::optional<ValueId>> ids_;
  Function function_ = {.name = "main", .location = {}, .is_entry = true, .opset = "ios18"};
  std::vector<Weight> weights_;
  std::vector<Tensor> inputs_;
  int line_ = 0;
  int helpers_ = 0;
  int results_ = 0;
};

std::string Print(const Case& c, const Refs* results) {
  const Program program = Translator(c, Purpose::kPrint).Run(results).program;
  if (c.is_onnx()) return mlir::PrintOnnx(program);
  return c.is_mil() ? mil::Print(program) : mlir::Print(program);
}

}  // namespace

Runnable ToProgram(const Case& c) { return Translator(c, Purpose::kRun).Run(); }

std::string ToText(const Case& c) { return Print(c, nullptr); }

std::string ToText(const Case& c, const Refs& results) { return Print(c, &results); }

std::string ToOnnx(const Case& c) {
  const Program program = Translator(c, Purpose::kPrint).Run().program;
  std::vector<Tensor> weights;
  for (const Weight& weight : program.weights) weights.push_back(weight.data);
  return onnx::Write(program, program.Entry(), weights);
}

std::vector<std::string> NamesOf(const Case& c) {
  std::vector<std::string> names;
  for (int inputs = 0, weights = 0; const Variable& x : c.variables) {
    names.push_back(x.source == Variable::Source::kInput ? Format("x{}", inputs++) : "");
    if (x.source == Variable::Source::kWeight) names.back() = Format("w{}", weights++);
  }
  for (int results = 0; const Step& step : c.steps) {
    for (const Ref ref : step.results) names[ref.index] = Format("y{}", results++);
  }
  return names;
}

bool GivesQuantized(const Case& c, const Step* step) {
  if (step == nullptr) return false;
  if (step->op == "aten.relu") return GivesQuantized(c, c.Producer(step->Reads()[0]));
  return step->op.starts_with("aten.quantize_per_") || step->op.starts_with("aten._make_per_");
}

bool Evaluate(Case& c, const Runner& run) {
  const std::optional<std::vector<Tensor>> results = run(Translator(c, Purpose::kEvaluate).Run());
  if (!results) return false;
  for (size_t next = 0; Variable& x : c.variables) {
    if (x.is_leaf() || !IsUnknown(x)) continue;
    x.contents = results->at(next++);
    x.dtype = x.contents.dtype();
    x.shape = x.contents.shape();
  }
  return true;
}

void ForgetResults(Case& c) {
  for (Variable& x : c.variables) {
    if (!x.is_leaf()) x.contents = {};
  }
}

std::string MilName(DType dtype) {
  const std::string_view name = Name(dtype);
  if (name.starts_with('b')) return std::string(name);
  if (name.starts_with('f')) return Format("fp{}", name.substr(1));
  return Format("{}int{}", name.starts_with('u') ? "u" : "", name.substr(1));
}

}  // namespace difftest
