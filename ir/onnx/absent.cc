// What a build without libonnx has in place of the files that need it.

#include "ir/onnx/reader.h"
#include "ir/onnx/schema.h"
#include "ir/onnx/tensors.h"

namespace difftest::onnx {
namespace {

[[noreturn]] void Refuse() { throw UnsupportedError("this engine was built without ONNX"); }

}  // namespace

bool LooksLikeModel(std::string_view /*bytes*/, std::string_view path) {
  return path.ends_with(".onnx");
}
bool HasDefinition(std::string_view /*op_name*/) { return false; }

Program Read(std::string_view /*bytes*/, const std::string& /*path*/) { Refuse(); }
Weight ReadTensorProto(const std::filesystem::path& /*path*/) { Refuse(); }
Tensor Unpacked(std::string_view /*bytes*/, Element /*element*/, const Shape& /*shape*/) {
  Refuse();
}
std::optional<Signature> SignatureOf(const std::string& /*type*/, int /*opset*/) { Refuse(); }
void CheckDTypes(const Node& /*node*/, const std::vector<Type>& /*results*/, int /*opset*/) {
  Refuse();
}
Definition Define(const Op& /*op*/, const std::vector<Argument>& /*operands*/, int /*opset*/) {
  Refuse();
}

}  // namespace difftest::onnx
