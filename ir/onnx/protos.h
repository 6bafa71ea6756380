#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <functional>

#include "ir/onnx/node.h"

namespace onnx {
class ISchemaRegistry;
class OpSchema;
}  // namespace onnx

// What the files of this folder share. No other includes this, since it is slow to compile.
namespace difftest::onnx {

namespace proto = ::onnx;

using NodeProtos = google::protobuf::RepeatedPtrField<proto::NodeProto>;

int NewestOpset();
// Of ONNX's own domain.
int OpsetOf(const proto::ModelProto& model);

// An op that is newer than the opset has its first schema, as where ONNX Runtime's optimizer writes
// LayerNormalization in opset 14. Null if no opset has it.
const proto::OpSchema* SchemaOf(const std::string& type, int opset);
// Of one of ONNX Runtime's ops that both sides have, with only its inputs and attributes. Or null.
const proto::OpSchema* MicrosoftSchemaOf(const std::string& type);
// As SchemaOf(), for libonnx's inference. It has none of another domain, since those are not
// verified.
const proto::ISchemaRegistry& NearestSchemas();

// Whether a node, or one in a subgraph, is none of ONNX's own.
bool HasForeignOp(const proto::GraphProto& graph);

// Those in subgraphs too.
void ForEachNode(NodeProtos& nodes, const std::function<void(proto::NodeProto&)>& visit);

// Throws UnsupportedError, and whatever libonnx throws.
void ExpandFunctions(proto::ModelProto& model);

// Puts each node after those that it reads, but for a cycle. Nodes that are in order stay so.
void SortNodes(NodeProtos& nodes);

// External data has to lie in the folder of the file `owner`. Throws InputError or
// UnsupportedError.
Weight ReadTensor(const proto::TensorProto& tensor, const std::filesystem::path& owner);
proto::TensorProto TensorProtoOf(const Tensor& x, const std::string& name, int bits = 0);
proto::TypeProto TypeProtoOf(const Type& type);

// Throws UnsupportedError.
std::string Serialized(const proto::ModelProto& model);

// Appends the node, without its outputs. A literal input becomes an initializer.
proto::NodeProto& AddNode(const Node& node, int opset, proto::GraphProto& graph,
                          const std::function<std::string(ValueId)>& name_of);

// With its local functions expanded, and its nodes in order. Throws InputError and
// UnsupportedError.
proto::ModelProto ParseModel(std::string_view bytes, const std::string& path);

// The model has no local functions. It gives up the data of its tensors as they are read.
Program ReadGraph(proto::ModelProto& model, const std::string& path);

}  // namespace difftest::onnx
