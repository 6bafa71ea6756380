// From bytes to a model that ONNX's schemas accept, with the dtypes of its values.

#include "ir/onnx/reader.h"

#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>

#include <set>

#include "ir/format.h"
#include "ir/onnx/protos.h"
#include "ir/onnx/trial.h"

namespace difftest::onnx {
namespace {

// Before this one, ops did not broadcast as numpy does.
constexpr int kOldestOpset = 7;

std::string OnOneLine(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

void Verify(proto::GraphProto& graph, int opset) {
  graph.clear_value_info();
  for (proto::NodeProto& node : *graph.mutable_node()) {
    if (node.domain() == "ai.onnx") node.clear_domain();
    for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) Verify(*attribute.mutable_g(), opset);
    }
    const proto::OpSchema* schema = proto::OpSchemaRegistry::Schema(node.op_type(), opset);
    if (node.op_type().empty()) throw InputError(Format("node '{}' has no op", node.name()));
    try {
      if (node.domain().empty() && schema != nullptr && !schema->Deprecated()) schema->Verify(node);
    } catch (const std::exception& error) {
      throw InputError(Format("node '{}', in opset {}: {}", node.name(), opset, error.what()));
    }
  }
}

// Only ONNX's own ops have been verified, so the inference gets the rules of no others. Nor does it
// get those of the ops that are `withheld`.
class OwnSchemas : public proto::ISchemaRegistry {
 public:
  OwnSchemas(std::set<std::string> withheld, Progress on_op)
      : withheld_(std::move(withheld)), on_op_(std::move(on_op)) {}

  const proto::OpSchema* GetSchema(const std::string& type, int opset,
                                   const std::string& domain) const override {
    on_op_(type);
    return domain.empty() && !withheld_.contains(type)
               ? proto::OpSchemaRegistry::Schema(type, opset)
               : nullptr;
  }

 private:
  std::set<std::string> withheld_;
  Progress on_op_;
};

bool HasForeignOp(const proto::GraphProto& graph) {
  return std::ranges::any_of(graph.node(), [](const proto::NodeProto& node) {
    return !node.domain().empty() ||
           std::ranges::any_of(node.attribute(), HasForeignOp, &proto::AttributeProto::g);
  });
}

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

bool LooksLikeModel(std::string_view bytes, std::string_view path) {
  // Field 1, the IR version, and then another field of a ModelProto.
  constexpr std::string_view kNextTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  return path.ends_with(".onnx") || (bytes.size() > 2 && bytes[0] == '\x08' &&
                                     kNextTags.find(bytes[2]) != std::string_view::npos);
}

proto::ModelProto ParseModel(std::string_view bytes, const std::string& path) {
  if (bytes.starts_with("version https://git-lfs"))
    throw InputError(path, "this is only Git LFS's pointer to the model; run `git lfs pull`");
  proto::ModelProto model;
  if (bytes.size() > INT32_MAX || !model.ParseFromString(bytes))
    throw InputError(path, "this is no whole ONNX model: it is cut short or damaged");
  if (!model.has_graph() || model.opset_import().empty()) {
    throw InputError(path, Format("this ONNX model has no {}; it may be cut short",
                                  model.has_graph() ? "opset" : "graph"));
  }
  try {
    if (model.functions_size() > 0) proto::inliner::InlineLocalFunctions(model);
  } catch (const std::exception& error) {
    throw InputError(path, "its local functions cannot be expanded: " + OnOneLine(error.what()));
  }
  return model;
}

Program Read(std::string_view bytes, const std::string& path) {
  proto::ModelProto model = ParseModel(bytes, path);
  int64_t opset = NewestOpset();
  for (proto::OperatorSetIdProto& set : *model.mutable_opset_import()) {
    if (set.domain() == "ai.onnx") set.clear_domain();
    if (set.domain().empty()) opset = set.version();
  }
  if (opset < kOldestOpset || opset > NewestOpset()) {
    throw UnsupportedError(Format("{}: it is of opset {}, and difftest reads {} to {}", path, opset,
                                  kOldestOpset, NewestOpset()));
  }
  try {
    Verify(*model.mutable_graph(), static_cast<int>(opset));
    InferTypes(model);
  } catch (const std::exception& error) {
    throw InputError(path, "this is no valid ONNX model: " + OnOneLine(error.what()));
  }
  Program program = ReadGraph(model, path);
  program.header = "onnx";
  return program;
}

}  // namespace difftest::onnx
