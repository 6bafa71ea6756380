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

bool Allows(const OpSchema::FormalParameter& formal, DType dtype) {
  const std::string wanted = Format("tensor({})", ElementName(CodeOf(dtype)));
  return std::ranges::any_of(formal.GetTypes(),
                             [&](const std::string* type) { return *type == wanted; });
}

}  // namespace

int NewestOpset() {
  return proto::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
}

const OpSchema* SchemaOf(const std::string& type, int opset) {
  const OpSchema* schema = proto::OpSchemaRegistry::Schema(type, opset);
  while (schema == nullptr && opset < NewestOpset())
    schema = proto::OpSchemaRegistry::Schema(type, ++opset);
  return schema;
}

const proto::ISchemaRegistry& NearestSchemas() {
  struct Registry : proto::ISchemaRegistry {
    const OpSchema* GetSchema(const std::string& type, int opset,
                              const std::string& domain) const override {
      // Before opset 9 a Constant has to be a float, which no exporter kept to.
      return domain.empty() ? SchemaOf(type, type == "Constant" ? NewestOpset() : opset) : nullptr;
    }
  };
  static const Registry kRegistry;
  return kRegistry;
}

void CheckDTypes(const Node& node, const std::vector<Type>& results, int opset) {
  const OpSchema* foreign = MicrosoftSchemaOf(node.type);
  const OpSchema* schema = foreign != nullptr ? foreign : SchemaOf(node.type, opset);
  if (schema == nullptr) return;
  for (size_t i = 0; foreign != nullptr && i < foreign->inputs().size(); ++i) {
    const OpSchema::FormalParameter& formal = foreign->inputs()[i];
    if (formal.GetOption() != OpSchema::Optional &&
        (i >= node.inputs.size() || std::holds_alternative<std::monostate>(node.inputs[i])))
      throw InputError(Format("it needs its '{}'", formal.GetName()));
  }
  std::map<std::string, std::pair<std::string, DType>> firsts;  // By type parameter.
  const auto check = [&](const std::vector<OpSchema::FormalParameter>& formals, size_t place,
                         std::optional<DType> dtype) {
    if (!dtype || formals.empty() ||
        (place >= formals.size() && formals.back().GetOption() != OpSchema::Variadic))
      return;
    const OpSchema::FormalParameter& formal = formals[std::min(place, formals.size() - 1)];
    // --dtype narrows a model whatever its opset, and so do the cases that are cut from that.
    if (!Allows(formal, *dtype) && !(IsHalf(*dtype) && Allows(formal, DType::kF32))) {
      throw InputError(
          Format("in opset {}, its '{}' cannot be {}", opset, formal.GetName(), Name(*dtype)));
    }
    if (!formal.GetIsHomogeneous() || formal.GetTypeStr().starts_with("tensor")) return;
    const auto& [name, first] =
        firsts.try_emplace(formal.GetTypeStr(), formal.GetName(), *dtype).first->second;
    if (first == *dtype) return;
    throw InputError(Format("its '{}' is {} and its '{}' is {}, and ONNX does not promote", name,
                            Name(first), formal.GetName(), Name(*dtype)));
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (const auto* wire = std::get_if<Wire>(&node.inputs[i]))
      check(schema->inputs(), i, wire->type.dtype);
  }
  for (size_t i = 0; i < results.size(); ++i) check(schema->outputs(), i, results[i].dtype);
}

std::optional<Signature> SignatureOf(const std::string& type, int opset) {
  const OpSchema* schema = SchemaOf(type, opset);
  if (schema == nullptr) schema = MicrosoftSchemaOf(type);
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
