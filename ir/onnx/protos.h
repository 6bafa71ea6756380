#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <functional>

#include "ir/onnx/node.h"

// What the files of this folder share. No other includes this, since it is slow to compile.
namespace difftest::onnx {

namespace proto = ::onnx;

int NewestOpset();

// External data has to lie in the folder of the file `owner`. Throws InputError or
// UnsupportedError.
Weight ReadTensor(const proto::TensorProto& tensor, const std::filesystem::path& owner);
proto::TensorProto TensorProtoOf(const Tensor& x, const std::string& name, int bits = 0);
proto::TypeProto TypeProtoOf(const Type& type);

// Appends the node, without its outputs. A literal input becomes an initializer.
proto::NodeProto& AddNode(const Node& node, int opset, proto::GraphProto& graph,
                          const std::function<std::string(ValueId)>& name_of);

// With its local functions expanded. Throws InputError.
proto::ModelProto ParseModel(std::string_view bytes, const std::string& path);

// The model has no local functions. It gives up the data of its tensors as they are read.
Program ReadGraph(proto::ModelProto& model, const std::string& path);

}  // namespace difftest::onnx
