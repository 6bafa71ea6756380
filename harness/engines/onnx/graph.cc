#include "harness/engines/onnx/graph.h"

#include <onnx/checker.h>
#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <type_traits>

#include "harness/engines/flat_subject.h"
#include "ir/onnx/types.h"

namespace difftest::harness::to_onnx {

namespace onnx = ::onnx;

namespace {

using difftest::onnx::CodeOf;
using Parameters = std::vector<onnx::OpSchema::FormalParameter>;

void CheckDTypes(const Node& node, const Wires& wires, const Parameters& parameters, int opset) {
  for (size_t i = 0; i < wires.size(); ++i) {
    const auto is_it = [&](const std::string* type) {
      return *type == Format("tensor({})", difftest::onnx::ElementName(CodeOf(wires[i].dtype)));
    };
    // The last parameter may be variadic.
    const onnx::DataTypeSet& allowed = parameters[std::min(i, parameters.size() - 1)].GetTypes();
    if (wires[i].name.empty() || std::ranges::any_of(allowed, is_it)) continue;
    throw UnsupportedStep(
        Format("in opset {}, ONNX's {} does not take {}", opset, node.type, Name(wires[i].dtype)),
        node.step);
  }
}

onnx::AttributeProto ProtoOf(const std::string& name, const Attribute& attribute) {
  return std::visit(
      [&]<typename T>(const T& value) {
        using Held = std::conditional_t<std::is_same_v<T, double>, float, T>;
        return onnx::MakeAttribute(name, static_cast<Held>(value));
      },
      attribute);
}

void Write(const Node& node, int opset, onnx::GraphProto& graph) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.type, opset);
  if (schema == nullptr)
    throw UnsupportedStep(Format("opset {} has no {}", opset, node.type), node.step);
  CheckDTypes(node, node.inputs, schema->inputs(), opset);
  CheckDTypes(node, node.outputs, schema->outputs(), opset);
  onnx::NodeProto& proto = *graph.add_node();
  proto.set_op_type(node.type);
  proto.set_name(Format("step{}_{}", node.step, graph.node_size()));
  for (const Wire& wire : node.inputs) proto.add_input(wire.name);
  for (const Wire& wire : node.outputs) proto.add_output(wire.name);
  for (const auto& [name, value] : node.attributes) *proto.add_attribute() = ProtoOf(name, value);
}

void Write(const Port& port, bool has_sizes, onnx::ValueInfoProto& proto) {
  proto.set_name(port.wire.name);
  onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int32_t>(CodeOf(port.wire.dtype)));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const int64_t size : port.shape) {
    onnx::TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (has_sizes) dimension.set_dim_value(size);
  }
}

}  // namespace

std::string Serialize(const Graph& graph) {
  constexpr int64_t kIrVersion = 10;
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("difftest");
  model.add_opset_import()->set_version(graph.opset);
  onnx::GraphProto& proto = *model.mutable_graph();
  proto.set_name("main");
  for (const Node& node : graph.nodes) Write(node, graph.opset, proto);
  for (const Port& port : graph.inputs) Write(port, true, *proto.add_input());
  for (const Port& port : graph.outputs) Write(port, false, *proto.add_output());
  for (const auto& [name, x] : graph.initializers) {
    onnx::TensorProto& tensor = *proto.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(static_cast<int32_t>(CodeOf(x.dtype())));
    for (const int64_t size : x.shape()) tensor.add_dims(size);
    tensor.set_raw_data(x.data<char>(), x.bytes().size());
  }
  try {
    onnx::checker::check_model(model, /*full_check=*/true);
  } catch (const std::exception& error) {
    // That is no fault of the engine's, so it must not count as a crash.
    throw UnsupportedError(
        Format("ONNX's checker refuses difftest's translation: {}", error.what()));
  }
  std::string bytes;
  if (!model.SerializeToString(&bytes)) throw UnsupportedError("an .onnx file holds at most 2 GB");
  return bytes;
}

}  // namespace difftest::harness::to_onnx
