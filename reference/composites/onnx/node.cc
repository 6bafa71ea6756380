#include "reference/composites/onnx/node.h"

#include <ATen/ScalarOps.h>

#include <numeric>
#include <set>

#include "ir/format.h"
#include "ir/onnx/schema.h"
#include "ir/onnx/types.h"
#include "reference/interpreter/interpreter.h"
#include "reference/interpreter/results.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace onnx {

Ints Sequence(int64_t first, int64_t last) {
  Ints numbers(std::max<int64_t>(last - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

std::vector<at::Tensor> Node::Inputs() const {
  std::vector<at::Tensor> inputs = TensorsIn({At(0)});
  Expect(!inputs.empty(), "it has no input");
  return inputs;
}

at::Tensor Node::Optional(std::string_view name) const {
  if (!Has(name)) return {};
  const c10::IValue& x = Named(name);
  return x.isTensor() ? x.toTensor() : c10::scalar_to_tensor(x.toScalar()).to(dtype());
}

Ints Node::Wholes(std::string_view name, const Ints& fallback) const {
  if (!Has(name)) return fallback;
  Ints wholes;
  ForEachLeaf(Named(name), [&](const c10::IValue& x) {
    if (!x.isTensor()) return wholes.push_back(x.toScalar().toLong());
    const at::Tensor dense = x.toTensor().to(at::kLong).contiguous();
    std::copy_n(dense.const_data_ptr<int64_t>(), dense.numel(), std::back_inserter(wholes));
  });
  return wholes;
}

std::vector<double> Node::Reals(std::string_view name) const {
  std::vector<double> reals;
  if (!Has(name)) return reals;
  ForEachLeaf(Named(name), [&](const c10::IValue& x) {
    if (!x.isTensor()) return reals.push_back(x.toScalar().toDouble());
    const at::Tensor dense = x.toTensor().to(at::kDouble).contiguous();
    std::copy_n(dense.const_data_ptr<double>(), dense.numel(), std::back_inserter(reals));
  });
  return reals;
}

int64_t Node::Whole(std::string_view name, int64_t fallback) const {
  const Ints wholes = Wholes(name, {fallback});
  Expect(wholes.size() == 1, Format("'{}' must be a single number", name));
  return wholes[0];
}

double Node::Real(std::string_view name, double fallback) const {
  if (!Has(name)) return fallback;
  Expect(Reals(name).size() == 1, Format("'{}' must be a single number", name));
  return Reals(name)[0];
}

Ints Node::Axes(const Ints& fallback) const {
  Ints axes = Wholes("axes", fallback);
  for (int64_t& axis : axes) axis = c10::maybe_wrap_dim(axis, In(0).dim(), /*wrap_scalar=*/false);
  Expect(std::set(axes.begin(), axes.end()).size() == axes.size(), "an axis is named twice");
  return axes;
}

at::ScalarType Node::TypeNamed(std::string_view name, at::ScalarType fallback) const {
  const int64_t code = Whole(name, 0);
  return code == 0 ? fallback : ScalarTypeOf(difftest::onnx::ElementOf(code).dtype);
}

Stack Node::Delegate(std::string_view type, const NamedInputs& inputs,
                     std::initializer_list<std::string_view> attributes, size_t results) const {
  Op op = {
      .name = Format("onnx.{}", type), .location = {}, .results = std::vector<ValueId>(results)};
  Stack operands;
  for (const auto& [name, x] : inputs) {
    if (!x.defined()) continue;
    op.operand_names.push_back(name);
    operands.emplace_back(x);
  }
  for (const std::string_view name : attributes) {
    if (!Has(name)) continue;
    op.operand_names.emplace_back(name);
    operands.push_back(Named(name));
  }
  op.operands.resize(operands.size());
  Context inner = context();
  inner.op = &op;
  return (*FindComposite(op.name))(Composer(inner, operands));
}

at::Tensor Node::Workable(const at::Tensor& x, bool needs_order) const {
  if (!c10::isBarebonesUnsignedType(x.scalar_type())) return Widen(x);
  at::Tensor whole = Cast(x, at::kLong);
  if (needs_order && whole.lt(0).any().item<bool>())
    throw UnsupportedError("LibTorch cannot order u64 values of 2^63 or more");
  return whole;
}

at::Tensor StartingAt(const at::Tensor& x, int64_t axis, int64_t rank) {
  Expect(axis >= 0 && axis + x.dim() <= rank, "its second input does not fit the first");
  at::Tensor y = x;
  while (axis + y.dim() < rank) y = y.unsqueeze(-1);
  return y;
}

namespace {

// Before opset 7, an attribute says at which axis of the first input the second one starts.
Stack WithOldBroadcasting(const Node& n) {
  Stack operands = n.operands();
  if (n.opset() < 7 && n.Is("broadcast") && n.Has("axis") && n.In(1).numel() != 1)
    operands[1] = StartingAt(n.In(1), n.Axis(n.In(0).dim(), 0), n.In(0).dim());
  return operands;
}

}  // namespace
}  // namespace onnx

namespace {

using difftest::onnx::Argument;

Argument Summary(const c10::IValue& operand, size_t place) {
  if (operand.isTensor()) {
    const at::Tensor& x = operand.toTensor();
    return difftest::onnx::Wire{place, {Type::Kind::kTensor, x.sizes().vec(), DTypeOf(x)}};
  }
  if (operand.isString()) return operand.toStringRef();
  if (operand.isDouble()) return operand.toDouble();
  if (!operand.isList()) return operand.toScalar().toLong();
  std::vector<Argument> items;
  for (const c10::IValue& item : operand.toListRef()) items.push_back(Summary(item, place));
  return difftest::onnx::ListOf(items);
}

Stack Follow(const Program& definition, const Block& block, Composer::Context context,
             Stack& values) {
  const auto values_of = [&](const std::vector<ValueId>& ids) {
    Stack stack;
    for (const ValueId id : ids) stack.push_back(values[id]);
    return stack;
  };
  for (const Op& op : block.ops) {
    Stack stack = values_of(op.operands);
    context.op = &op;
    if (op.kind == OpKind::kConstant) {
      stack = {ToIValue(op.constant)};
    } else if (op.kind == OpKind::kWeight) {
      stack = {Borrow(definition.weights[op.target].data)};
    } else if (op.kind == OpKind::kPack) {
      const c10::impl::GenericList list(c10::AnyType::get());
      for (const c10::IValue& item : stack) list.push_back(item);
      stack = {list};
    } else if (op.kind == OpKind::kIf) {
      stack = Follow(definition, op.regions[stack[0].toBool() ? 0 : 1], context, values);
    } else if (!difftest::onnx::IsOnnxOp(op.name)) {  // The condition of an If.
      stack = {stack[0].toTensor().item<bool>()};
    } else if (const Composite* composite = FindComposite(op.name)) {
      stack = (*composite)(Composer(context, stack));
    } else {
      throw UnsupportedError(Format("the reference lacks {}, which defines this op", op.name));
    }
    for (size_t i = 0; i < op.results.size(); ++i) values[op.results[i]] = stack.at(i);
  }
  return values_of(block.results);
}

}  // namespace

Stack FollowOnnxDefinition(const Composer& c) {
  std::vector<Argument> operands;
  for (const c10::IValue& operand : c.operands())
    operands.push_back(Summary(operand, operands.size()));
  Composer::Context context = c.context();
  const auto [program, places] = difftest::onnx::Define(*context.op, operands, context.onnx_opset);
  const Function& function = program.Entry();
  context.onnx_opset = difftest::onnx::OpsetOf(function);
  Stack values(function.values.size());
  for (size_t i = 0; i < places.size(); ++i) values[function.body.arguments[i]] = c.At(places[i]);
  return Follow(program, function.body, context, values);
}

namespace {

// Nothing has checked these as the model was read, since libonnx infers no dtypes past them.
void CheckInputs(const onnx::Node& n) {
  const Op& op = *n.context().op;
  const Composer aside(n);  // What only this reads has not been read.
  std::vector<difftest::onnx::Argument> operands;
  for (const c10::IValue& x : aside.operands()) {
    const std::optional<DType> dtype = x.isTensor() ? DTypeOf(x.toTensor()) : std::nullopt;
    operands.emplace_back(difftest::onnx::Wire{0, {.kind = Type::Kind::kTensor, .dtype = dtype}});
  }
  difftest::onnx::CheckDTypes(difftest::onnx::NodeOf(op, operands, n.opset()), {}, n.opset());
}

}  // namespace

CompositeTable OnnxComposites() {
  onnx::Table entries;
  for (const auto family :
       {onnx::Detection, onnx::Elementwise, onnx::Layers, onnx::Quantization, onnx::Draws,
        onnx::Resampling, onnx::Sequences, onnx::Signals, onnx::Tensors, onnx::Windows})
    std::ranges::move(family(), std::back_inserter(entries));
  for (const auto family :
       {onnx::Attentions, onnx::FusedLayers, onnx::IntegerLayers, onnx::PackedWeights}) {
    for (onnx::Entry& entry : family()) {
      if (entry.name != "SimplifiedLayerNormalization") entry.name.insert(0, "com.microsoft.");
      entries.emplace_back(entry.name, [rule = entry.rule](const onnx::Node& n) {
        CheckInputs(n);
        return rule(n);
      });
    }
  }
  CompositeTable table;
  for (const onnx::Entry& entry : entries) {
    table.emplace_back("onnx." + entry.name, [rule = entry.rule](const Composer& c) {
      const Stack operands = onnx::WithOldBroadcasting(onnx::Node(c));
      const onnx::Node node({c.context(), operands});
      Stack results = rule(node);
      if (node.Has("broadcast") && node.opset() < 7) node.Ignore({"broadcast", "axis"});
      node.RefuseUnread();
      const size_t count = c.context().op->results.size();
      // A case has one result for each tensor of a sequence.
      if (results.size() < count && !results[0].isList())
        throw UnsupportedError(Format("the reference lacks its output #{}", results.size()));
      results.resize(std::min(results.size(), count));
      return results;
    });
  }
  return table;
}

}  // namespace difftest::reference
