#include "ir/onnx/writer.h"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <ranges>

#include "ir/format.h"
#include "ir/onnx/protos.h"
#include "ir/onnx/types.h"

namespace difftest::onnx {
namespace {

using proto::AttributeProto;

// The newest that a runtime of opset 23 reads. Nothing that is written here needs a later one.
constexpr int kIrVersion = 11;

void WriteAttribute(const Argument& value, AttributeProto& attribute) {
  const auto* whole = std::get_if<int64_t>(&value);
  if (const auto* real = std::get_if<double>(&value)) attribute.set_f(static_cast<float>(*real));
  if (whole != nullptr && attribute.type() == AttributeProto::FLOAT) {
    attribute.set_f(static_cast<float>(*whole));
  } else if (whole != nullptr) {
    attribute.set_i(*whole);
  }
  if (const auto* ints = std::get_if<std::vector<int64_t>>(&value))
    attribute.mutable_ints()->Add(ints->begin(), ints->end());
  if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
    for (const double item : *reals) attribute.add_floats(static_cast<float>(item));
  }
  if (const auto* tensor = std::get_if<Tensor>(&value))
    *attribute.mutable_t() = TensorProtoOf(*tensor, "");
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return;
  if (attribute.type() == AttributeProto::STRING) return attribute.set_s(*text);
  for (const auto item : *text | std::views::split(','))
    attribute.add_strings(std::string(item.begin(), item.end()));
}

// libonnx refuses a deprecated op, which runtimes still have.
void Verify(const proto::NodeProto& node, int opset) {
  const proto::OpSchema* schema = node.domain().empty() ? SchemaOf(node.op_type(), opset) : nullptr;
  if (schema != nullptr && !schema->Deprecated()) schema->Verify(node);
}

class GraphWriter {
 public:
  GraphWriter(const Program& program, const Function& function, const std::vector<Tensor>& weights)
      : program_(&program), function_(&function), weights_(&weights), nodes_(function) {}

  void Write(const Block& block, proto::GraphProto& graph) {
    graph.set_name(function_->name);
    for (const ValueId id : block.arguments) Declare(id, *graph.add_input());
    for (const Op& op : block.ops) {
      try {
        WriteOp(op, graph);
      } catch (const UnsupportedError& error) {
        throw UnsupportedError(error.what(), error.op() != nullptr ? error.op() : &op);
      } catch (const std::exception& error) {
        throw UnsupportedError(Format("ONNX refuses it: {}", error.what()), &op);
      }
    }
    for (const ValueId id : block.results) Declare(id, *graph.add_output());
  }

  // ONNX cannot infer their results, so those become inputs. False if one has no declared type.
  bool CutOutForeignNodes(proto::GraphProto& graph) const {
    for (int i = graph.node_size(); i-- > 0;) {
      if (graph.node(i).domain().empty()) continue;
      for (const std::string& name : graph.node(i).output()) {
        const auto value = std::ranges::find(function_->values, name, &Value::name);
        if (value == function_->values.end() || !value->type.dtype) return false;
        Declare(value - function_->values.begin(), *graph.add_input());
      }
      graph.mutable_node()->DeleteSubrange(i, 1);
    }
    return !HasForeignOp(graph);
  }

 private:
  std::string NameOf(ValueId id) const { return function_->values[id].name; }

  void WriteWeight(ValueId id, size_t weight, proto::GraphProto& graph) {
    weights_by_value_[id] = weight;
    *graph.add_initializer() =
        TensorProtoOf(weights_->at(weight), NameOf(id), program_->weights[weight].bits);
  }

  void Declare(ValueId id, proto::ValueInfoProto& value) const {
    value.set_name(NameOf(id));
    const Type& type = function_->values[id].type;
    if (type.dtype) *value.mutable_type() = TypeProtoOf(type);
  }

  void WriteOp(const Op& op, proto::GraphProto& graph) {
    if (op.kind == OpKind::kConstant || op.kind == OpKind::kPack) return;
    if (op.kind == OpKind::kWeight) return WriteWeight(op.results[0], op.target, graph);
    // As IREE's importer converts a parameter that it has moved to a file.
    if (op.kind == OpKind::kAlias && weights_by_value_.contains(op.operands[0])) {
      const size_t weight = weights_by_value_.at(op.operands[0]);
      return WriteWeight(op.results[0], weight, graph);
    }
    if (op.name == "aten.Bool.Tensor") {
      conditions_[op.results[0]] = op.operands[0];
      return;
    }
    if (op.kind == OpKind::kLoop || op.name == "aten.Int.Tensor" || op.name == "aten.size.int")
      throw UnsupportedError(
          "a loop cannot be written with other dtypes or weights than its file's");
    if (!IsOnnxOp(op.name)) throw UnsupportedError("it is not one of ONNX's ops");
    Node node =
        op.kind == OpKind::kIf ? Node{"If", {Wire{conditions_.at(op.operands[0])}}} : nodes_.Of(op);
    for (Argument& value : node.attributes | std::views::values) {
      if (const auto* wire = std::get_if<Wire>(&value))
        value = Tensor(weights_->at(weights_by_value_.at(wire->id)));
    }
    const int opset = OpsetOf(*function_);
    proto::NodeProto& written = AddNode(node, opset, graph, [&](ValueId id) { return NameOf(id); });
    for (const ValueId id : op.results) written.add_output(NameOf(id));
    for (const Block& region : op.regions) {
      AttributeProto& branch = *written.add_attribute();
      branch.set_name(&region == op.regions.data() ? "then_branch" : "else_branch");
      branch.set_type(AttributeProto::GRAPH);
      Write(region, *branch.mutable_g());
    }
    Verify(written, opset);
  }

  const Program* program_;
  const Function* function_;
  const std::vector<Tensor>* weights_;
  Nodes nodes_;
  std::map<ValueId, size_t> weights_by_value_;
  std::map<ValueId, ValueId> conditions_;  // The tensor behind each.
};

}  // namespace

std::string Serialized(const proto::ModelProto& model) {
  std::string bytes;
  if (model.ByteSizeLong() > INT32_MAX || !model.SerializeToString(&bytes))
    throw UnsupportedError("an .onnx file holds at most 2 GB");
  return bytes;
}

proto::NodeProto& AddNode(const Node& node, int opset, proto::GraphProto& graph,
                          const std::function<std::string(ValueId)>& name_of) {
  const proto::OpSchema* foreign = MicrosoftSchemaOf(node.type);
  const proto::OpSchema& schema = foreign != nullptr ? *foreign : *SchemaOf(node.type, opset);
  proto::NodeProto& written = *graph.add_node();
  written.set_op_type(schema.Name());
  if (!schema.domain().empty()) written.set_domain(schema.domain());
  for (const Argument& input : node.inputs) {
    std::string& name = *written.add_input();
    if (const auto* wire = std::get_if<Wire>(&input)) name = name_of(wire->id);
    if (const auto* literal = std::get_if<Tensor>(&input)) {
      name = Format("{}_{}", schema.inputs().at(written.input_size() - 1).GetName(),
                    graph.node_size());
      *graph.add_initializer() = TensorProtoOf(*literal, name);
    }
  }
  for (const auto& [name, value] : node.attributes) {
    if (!schema.attributes().contains(name))
      throw UnsupportedError(Format("in opset {}, {} has no '{}'", opset, node.type, name));
    AttributeProto& attribute = *written.add_attribute();
    attribute.set_name(name);
    attribute.set_type(schema.attributes().at(name).type);
    WriteAttribute(value, attribute);
  }
  return written;
}

std::string Write(const Program& program, const Function& function,
                  const std::vector<Tensor>& weights) {
  proto::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("difftest");
  model.add_opset_import()->set_version(OpsetOf(function));
  GraphWriter writer(program, function, weights);
  writer.Write(function.body, *model.mutable_graph());
  if (HasForeignOp(model.graph())) {
    proto::OperatorSetIdProto& set = *model.add_opset_import();
    set.set_domain(std::string(kMicrosoft));
    set.set_version(1);
  }
  std::string bytes = Serialized(model);
  if (!writer.CutOutForeignNodes(*model.mutable_graph())) return bytes;
  try {
    proto::shape_inference::InferShapes(
        model, &NearestSchemas(),
        proto::ShapeInferenceOptions(/*check_type_val=*/true, /*strict_mode_val=*/1));
  } catch (const std::exception& error) {
    const std::string_view text = error.what();
    throw UnsupportedError(Format("ONNX refuses it: {}", text.substr(0, text.find('\n'))));
  }
  return bytes;
}

}  // namespace difftest::onnx
