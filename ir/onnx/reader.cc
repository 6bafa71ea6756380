// From bytes to a model that ONNX's schemas accept, with the dtypes of its values.

#include "ir/onnx/reader.h"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <set>

#include "ir/format.h"
#include "ir/onnx/protos.h"
#include "ir/onnx/trial.h"

namespace difftest::onnx {
namespace {

std::string OnOneLine(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

void Verify(proto::GraphProto& graph, int opset) {
  graph.clear_value_info();
  for (proto::NodeProto& node : *graph.mutable_node()) {
    for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) Verify(*attribute.mutable_g(), opset);
    }
    // A node that takes a later schema need not keep to it. The sides refuse what they do not know.
    const proto::OpSchema* schema = proto::OpSchemaRegistry::Schema(node.op_type(), opset);
    if (node.op_type().empty()) throw InputError(Format("node '{}' has no op", node.name()));
    try {
      if (node.domain().empty() && schema != nullptr && !schema->Deprecated()) schema->Verify(node);
    } catch (const std::exception& error) {
      throw InputError(Format("node '{}', in opset {}: {}", node.name(), opset, error.what()));
    }
  }
}

// ONNX's own domain has two spellings.
template <typename Owner>
void RespellDomain(Owner& owner, NodeProtos& nodes) {
  for (proto::OperatorSetIdProto& set : *owner.mutable_opset_import()) {
    if (set.domain() == "ai.onnx") set.clear_domain();
  }
  ForEachNode(nodes, [](proto::NodeProto& node) {
    if (node.domain() == "ai.onnx") node.clear_domain();
  });
}

// Tells which op the inference is at, and keeps from it the rules of those that are `withheld`.
class OwnSchemas : public proto::ISchemaRegistry {
 public:
  OwnSchemas(std::set<std::string> withheld, Progress on_op)
      : withheld_(std::move(withheld)), on_op_(std::move(on_op)) {}

  const proto::OpSchema* GetSchema(const std::string& type, int opset,
                                   const std::string& domain) const override {
    on_op_(type);
    return withheld_.contains(type) ? nullptr : NearestSchemas().GetSchema(type, opset, domain);
  }

 private:
  std::set<std::string> withheld_;
  Progress on_op_;
};

// The shapes of outputs are kept from the inference, which would refuse stale ones.
void InferTypes(proto::ModelProto& model) {
  auto& outputs = *model.mutable_graph()->mutable_output();
  const auto declared = outputs;
  for (proto::ValueInfoProto& output : outputs) {
    if (output.type().has_tensor_type())
      output.mutable_type()->mutable_tensor_type()->clear_shape();
  }
  std::set<std::string> withheld;
  const auto infer = [&](const Progress& on_op) {
    const OwnSchemas schemas(withheld, on_op);
    proto::shape_inference::InferShapes(model, &schemas,
                                        proto::ShapeInferenceOptions(/*check_type_val=*/true));
  };
  while (const auto op = CrashOf(infer)) {
    // What a foreign op gives has no type, which some rules cannot bear, though the model is valid.
    if (HasForeignOp(model.graph()) && withheld.insert(*op).second) continue;
    throw InputError(Format(
        "libonnx crashes at one of its {} nodes, which has an attribute or a shape out of range",
        *op));
  }
  infer([](std::string_view) {});
  outputs = declared;
}

}  // namespace

int OpsetOf(const proto::ModelProto& model) {
  int64_t opset = NewestOpset();
  for (const proto::OperatorSetIdProto& set : model.opset_import()) {
    if (set.domain().empty()) opset = set.version();
  }
  return static_cast<int>(std::clamp<int64_t>(opset, 0, INT32_MAX));
}

bool HasForeignOp(const proto::GraphProto& graph) {
  return std::ranges::any_of(graph.node(), [](const proto::NodeProto& node) {
    return !node.domain().empty() || SchemaOf(node.op_type(), NewestOpset()) == nullptr ||
           std::ranges::any_of(node.attribute(), HasForeignOp, &proto::AttributeProto::g);
  });
}

void ForEachNode(NodeProtos& nodes, const std::function<void(proto::NodeProto&)>& visit) {
  for (proto::NodeProto& node : nodes) {
    for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) ForEachNode(*attribute.mutable_g()->mutable_node(), visit);
    }
    visit(node);
  }
}

bool LooksLikeModel(std::string_view bytes, std::string_view path) {
  // Field 1, the IR version, and then another field of a ModelProto.
  constexpr std::string_view kNextTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  return path.ends_with(".onnx") || (bytes.size() > 2 && bytes[0] == '\x08' &&
                                     kNextTags.find(bytes[2]) != std::string_view::npos);
}

proto::ModelProto ParseModel(std::string_view bytes, const std::string& path) {
  proto::ModelProto model;
  if (bytes.size() > INT32_MAX || !model.ParseFromString(bytes))
    throw InputError(path, "this is no whole ONNX model: it is cut short or damaged");
  if (!model.has_graph() || model.opset_import().empty()) {
    throw InputError(path, Format("this ONNX model has no {}; it may be cut short",
                                  model.has_graph() ? "opset" : "graph"));
  }
  RespellDomain(model, *model.mutable_graph()->mutable_node());
  for (proto::FunctionProto& function : *model.mutable_functions())
    RespellDomain(function, *function.mutable_node());
  SortNodes(*model.mutable_graph()->mutable_node());
  try {
    ExpandFunctions(model);
  } catch (const UnsupportedError& error) {
    throw UnsupportedError(Format("{}: {}", path, OnOneLine(error.what())));
  } catch (const std::exception& error) {
    throw InputError(path, "its local functions cannot be expanded: " + OnOneLine(error.what()));
  }
  return model;
}

Program Read(std::string_view bytes, const std::string& path) {
  proto::ModelProto model = ParseModel(bytes, path);
  const int opset = OpsetOf(model);
  if (opset < 1 || opset > NewestOpset()) {
    throw UnsupportedError(
        Format("{}: it is of opset {}, and difftest reads 1 to {}", path, opset, NewestOpset()));
  }
  try {
    Verify(*model.mutable_graph(), opset);
    InferTypes(model);
  } catch (const std::exception& error) {
    throw InputError(path, "this is no valid ONNX model: " + OnOneLine(error.what()));
  }
  Program program = ReadGraph(model, path);
  program.header = "onnx";
  return program;
}

}  // namespace difftest::onnx
