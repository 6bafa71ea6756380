#include "ir/onnx/schema.h"

#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>

#include <algorithm>

#include "ir/format.h"
#include "ir/onnx/protos.h"
#include "ir/onnx/types.h"

namespace difftest::onnx {
namespace {

using proto::OpSchema;

const OpSchema* SchemaOf(const std::string& type, int opset) {
  return proto::OpSchemaRegistry::Schema(type, opset);
}

// Older ops got their definitions in a later opset, where they mean the same.
const OpSchema* DefinedFrom(const std::string& type, int opset) {
  for (; opset <= NewestOpset(); ++opset) {
    const OpSchema* schema = SchemaOf(type, opset);
    if (schema != nullptr && (schema->HasFunction() || schema->HasContextDependentFunction()))
      return schema;
  }
  return nullptr;
}

proto::FunctionProto BodyOf(const OpSchema& schema, const proto::NodeProto& node,
                            const std::vector<proto::TypeProto>& types) {
  if (schema.HasFunction()) return *schema.GetFunction(schema.function_opset_versions().back());
  proto::FunctionProto body;
  const int version = schema.context_dependent_function_opset_versions().back();
  if (!schema.BuildContextDependentFunction(proto::FunctionBodyBuildContextImpl(node, types), body,
                                            version))
    throw UnsupportedError("ONNX's definition of it does not cover these operands");
  return body;
}

}  // namespace

int NewestOpset() {
  return proto::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
}

std::optional<Signature> SignatureOf(const std::string& type, int opset) {
  const OpSchema* schema = SchemaOf(type, opset);
  if (schema == nullptr) return std::nullopt;
  Signature signature;
  for (const OpSchema::FormalParameter& input : schema->inputs()) {
    signature.inputs.push_back(input.GetName());
    signature.is_variadic = input.GetOption() == OpSchema::Variadic;
  }
  return signature;
}

bool HasDefinition(std::string_view op_name) {
  return IsOnnxOp(op_name) &&
         DefinedFrom(std::string(op_name.substr(kPrefix.size())), NewestOpset()) != nullptr;
}

Definition Define(const Op& op, const std::vector<Argument>& operands, int opset) {
  const OpSchema* schema = DefinedFrom(op.name.substr(kPrefix.size()), opset);
  if (schema == nullptr) throw UnsupportedError("ONNX does not define it by other ops");
  const Node node = NodeOf(op, operands, schema->since_version());

  proto::ModelProto model;
  proto::GraphProto& graph = *model.mutable_graph();
  proto::NodeProto& call = AddNode(node, schema->since_version(), graph,
                                   [](ValueId id) { return Format("operand{}", id); });
  std::vector<size_t> places;
  std::vector<proto::TypeProto> types;
  for (int i = 0; const Argument& input : node.inputs) {
    proto::TypeProto& type = types.emplace_back();
    const std::string& name = call.input(i++);
    if (const auto* literal = std::get_if<Tensor>(&input))
      type = TypeProtoOf({Type::Kind::kTensor, literal->shape(), literal->dtype()});
    if (const auto* wire = std::get_if<Wire>(&input)) {
      graph.add_input()->set_name(name);
      *graph.mutable_input()->rbegin()->mutable_type() = type = TypeProtoOf(wire->type);
      places.push_back(wire->id);
    }
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    call.add_output(Format("result{}", i));
    graph.add_output()->set_name(*call.output().rbegin());
  }
  for (const auto& [name, attribute] : schema->attributes()) {
    if (!node.attributes.contains(name) && attribute.default_value.has_type())
      *call.add_attribute() = attribute.default_value;
  }

  proto::FunctionProto& body = *model.add_functions() = BodyOf(*schema, call, types);
  *model.mutable_opset_import() = body.opset_import();
  body.set_domain("definition");
  call.set_domain("definition");
  proto::inliner::InlineLocalFunctions(model);
  return {ReadGraph(model, op.name), places};
}

}  // namespace difftest::onnx
