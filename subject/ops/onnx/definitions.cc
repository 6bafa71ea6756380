// An op that ONNX defines as a function of others is lowered as those.

#include "ir/onnx/schema.h"
#include "ir/onnx/types.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

using difftest::onnx::Argument;

Argument Outline(const Traced& operand, size_t place) {
  if (const auto* x = std::get_if<TracedTensor>(&operand))
    return difftest::onnx::Wire{place, {Type::Kind::kTensor, x->shape(), x->dtype()}};
  if (operand.Is<std::string>()) return operand.As<std::string>();
  if (operand.IsNumber())
    return operand.Is<double>() ? Argument(operand.ToDouble()) : Argument(operand.ToInt());
  std::vector<Argument> items;
  for (const Traced& item : *operand.As<TracedList>()) items.push_back(Outline(item, place));
  return difftest::onnx::ListOf(items);
}

class Expansion {
 public:
  Expansion(const Call& call, const difftest::onnx::Definition& definition)
      : graph_(&call.graph()),
        program_(&definition.program),
        context_(call.context()),
        values_(program_->Entry().values.size()) {
    context_.onnx_opset = difftest::onnx::OpsetOf(program_->Entry());
    for (size_t i = 0; const ValueId id : program_->Entry().body.arguments)
      values_[id] = call[definition.operands.at(i++)];
  }

  Traced Run(const Block& block) {
    for (const Op& op : block.ops) {
      const Traced result = Lower(op);
      for (size_t i = 0; i < op.results.size(); ++i)
        values_[op.results[i]] = op.results.size() == 1 ? result : result.As<TracedList>()->at(i);
    }
    return block.results.size() == 1 ? values_[block.results[0]] : Traced::List(Get(block.results));
  }

 private:
  std::vector<Traced> Get(const std::vector<ValueId>& ids) const {
    std::vector<Traced> found;
    for (const ValueId id : ids) found.push_back(values_[id]);
    return found;
  }

  Traced Lower(const Op& op) {
    if (op.kind == OpKind::kConstant)
      return std::visit([](const auto& x) { return Traced(x); }, op.constant);
    if (op.kind == OpKind::kWeight)
      return TracedTensor(graph_->Constant(program_->weights[op.target].data));
    if (op.kind == OpKind::kPack) return Traced::List(Get(op.operands));
    if (op.kind == OpKind::kIf) return Run(op.regions[values_[op.operands[0]].As<bool>() ? 0 : 1]);
    const Lowering* lowering = FindLowering(op.name, false);
    if (lowering == nullptr)
      throw UnsupportedError(Format("the engine lacks {}, which defines this op", op.name));
    return (*lowering)({*graph_, op, Get(op.operands), context_});
  }

  Graph* graph_;
  const Program* program_;
  Call::Context context_;
  std::vector<Traced> values_;
};

}  // namespace

Traced AsOnnxDefinesIt(const Call& call) {
  std::vector<Argument> operands;
  for (const Traced& operand : call.operands())
    operands.push_back(Outline(operand, operands.size()));
  const difftest::onnx::Definition definition =
      difftest::onnx::Define(call.op(), operands, call.context().onnx_opset);
  return Expansion(call, definition).Run(definition.program.Entry().body);
}

}  // namespace difftest::subject
