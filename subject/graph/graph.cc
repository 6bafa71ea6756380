#include "subject/graph/graph.h"

#include <algorithm>
#include <utility>

#include "ir/format.h"
#include "subject/ops/pointwise.h"

namespace difftest::subject {
namespace {

void Visit(const Graph& graph, NodeId id, std::vector<bool>& seen, std::vector<NodeId>& order) {
  if (seen[id] || std::holds_alternative<Removed>(graph.nodes[id].op)) return;
  seen[id] = true;
  for (const View& input : graph.nodes[id].inputs) Visit(graph, input.node, seen, order);
  order.push_back(id);
}

}  // namespace

View Graph::Add(Primitive op, std::vector<View> inputs, DType dtype, const Shape& shape) {
  View view{nodes.size(), dtype, Layout::Dense(shape)};
  nodes.push_back({std::move(op), std::move(inputs), dtype, shape});
  return view;
}

View Graph::Constant(const Tensor& value) {
  return Add(Literal{value}, {}, value.dtype(), value.shape());
}

View Graph::Dense(const View& x, DType dtype) {
  if (x.dtype == dtype && x.layout.IsDense())
    return x.With(Layout::Dense(x.shape(), x.layout.offset));
  return Add(Place{{Layout::Dense(x.shape())}}, {x}, dtype, x.shape());
}

View Graph::Cast(const View& x, DType dtype) {
  if (x.dtype == dtype) return x;
  const View distinct = x.With(x.layout.Distinct());
  const Axes order = distinct.layout.MemoryOrder();
  return Dense(distinct.Permute(order), dtype).Permute(Inverse(order)).BroadcastTo(x.shape());
}

View Graph::Reshape(const View& x, const Shape& shape) {
  if (ElementCount(shape) != x.layout.size()) {
    throw InputError(Format("{} cannot become {}", ToString(x.shape()), ToString(shape)));
  }
  if (const std::optional<Layout> layout = x.layout.Reshape(shape)) return x.With(*layout);
  return Reshape(Dense(x), shape);
}

View Graph::Map(std::string_view function, std::vector<View> operands, DType compute,
                DType result) {
  if (compute == DType::kI64 && FindPointwise(function).i64 == nullptr)
    throw UnsupportedError("the engine lacks this op for integers");
  Require(compute == DType::kI64 || FindPointwise(function).f32 != nullptr, "it needs integers");
  Shape shape;
  for (const View& operand : operands) shape = BroadcastShapes(shape, operand.shape());
  for (View& operand : operands) operand = operand.BroadcastTo(shape);
  const auto full =
      std::ranges::find_if(operands, [](const View& x) { return !x.layout.IsBroadcast(); });
  const Axes order =
      full == operands.end() ? IdentityOrder(shape.size()) : full->layout.MemoryOrder();
  const Layout in_memory = Layout::Dense(operands[0].Permute(order).shape());

  // The node's own axes are those of its memory, less the ones of size 1. That makes it plain to
  // the passes which operands are read in order and which have one value per channel.
  Axes wide = order;
  std::erase_if(wide, [&](size_t axis) { return shape[axis] == 1; });
  for (View& operand : operands) operand = operand.Permute(wide);
  const Shape node_shape = operands[0].shape();
  return Add(Pointwise{function, compute}, std::move(operands), result, node_shape)
      .With(in_memory.Permute(Inverse(order)));
}

std::vector<View> Graph::Outputs() const {
  std::vector<View> outputs = results;
  for (const auto& [index, view] : mutated_inputs) outputs.push_back(view);
  outputs.insert(outputs.end(), kept.begin(), kept.end());
  return outputs;
}

std::vector<int> Graph::Uses() const {
  std::vector<int> uses(nodes.size());
  for (const View& output : Outputs()) ++uses[output.node];
  for (const Node& node : nodes) {
    for (const View& input : node.inputs) ++uses[input.node];
  }
  return uses;
}

std::vector<NodeId> Graph::Schedule() const {
  // Nodes are in order but for the few that passes add, so this recursion stays shallow.
  std::vector<bool> seen(nodes.size());
  std::vector<NodeId> order;
  for (NodeId id = 0; id < nodes.size(); ++id) Visit(*this, id, seen, order);
  return order;
}

}  // namespace difftest::subject
