#include "ir/onnx/tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "ir/files/file.h"
#include "ir/files/nibbles.h"
#include "ir/format.h"
#include "ir/onnx/protos.h"

namespace difftest::onnx {
namespace {

namespace fs = std::filesystem;

size_t BytesOf(Element element, const Shape& shape) {
  const size_t count = ElementCount(shape);
  return element.bits == 4 ? (count + 1) / 2 : count * SizeOf(element.dtype);
}

// Each item holds one element, or one byte of them, in its low bytes.
template <typename Items>
std::string LowBytes(const Items& items, size_t width) {
  std::string bytes(items.size() * width, '\0');
  for (size_t at = 0; const auto item : items) {
    std::memcpy(&bytes[at], &item, width);
    at += width;
  }
  return bytes;
}

std::string ListedBytes(const proto::TensorProto& tensor, DType dtype) {
  const size_t width = SizeOf(dtype);
  if (dtype == DType::kF32) return LowBytes(tensor.float_data(), width);
  if (dtype == DType::kF64) return LowBytes(tensor.double_data(), width);
  if (dtype == DType::kI64) return LowBytes(tensor.int64_data(), width);
  if (dtype == DType::kU32 || dtype == DType::kU64) return LowBytes(tensor.uint64_data(), width);
  return LowBytes(tensor.int32_data(), width);
}

size_t CountIn(const std::map<std::string, std::string>& entries, const std::string& key,
               size_t fallback) {
  if (!entries.contains(key)) return fallback;
  const std::string& text = entries.at(key);
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size())
    throw InputError(Format("the {} of its external data, '{}', is no count", key, text));
  return count;
}

Tensor ReadExternal(const proto::TensorProto& tensor, Element element, const Shape& shape,
                    const fs::path& owner) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  const fs::path path = FileInside(owner.parent_path(), entries["location"], owner);
  if (std::error_code ignored; !fs::exists(path, ignored))
    throw InputError(Format("its external data, {}, is missing", path.string()));
  const FileContents file(path);
  const size_t offset = CountIn(entries, "offset", 0);
  const size_t length = BytesOf(element, shape);
  if (CountIn(entries, "length", length) != length)
    throw InputError(Format("the length of its external data does not fit {}", ToString(shape)));
  if (offset > file.text().size() || length > file.text().size() - offset)
    throw InputError(Format("its external data, {}, is cut short", path.string()));
  const std::string_view bytes = file.text().substr(offset, length);
  return element.bits > 0 || length == 0 ? Unpacked(bytes, element, shape)
                                         : file.TensorAt(bytes, element.dtype, shape);
}

}  // namespace

Tensor Unpacked(std::string_view bytes, Element element, const Shape& shape) {
  if (bytes.size() != BytesOf(element, shape)) {
    throw InputError(
        Format("{} bytes cannot be a tensor of {}", bytes.size(), Describe(element.dtype, shape)));
  }
  return (element.bits == 0 ? TensorFromBytes : FromNibbles)(bytes, element.dtype, shape);
}

Weight ReadTensor(const proto::TensorProto& tensor, const fs::path& owner) {
  const Element element = ElementOf(tensor.data_type());
  Weight weight = {{tensor.name()}, element.dtype, {tensor.dims().begin(), tensor.dims().end()}};
  weight.bits = element.bits;
  if (tensor.data_location() == proto::TensorProto::EXTERNAL) {
    weight.data = ReadExternal(tensor, element, weight.shape, owner);
  } else if (tensor.has_raw_data()) {
    weight.data = Unpacked(tensor.raw_data(), element, weight.shape);
  } else {
    weight.data = Unpacked(ListedBytes(tensor, element.dtype), element, weight.shape);
  }
  return weight;
}

proto::TensorProto TensorProtoOf(const Tensor& x, const std::string& name, int bits) {
  proto::TensorProto tensor;
  tensor.set_name(name);
  tensor.set_data_type(static_cast<int32_t>(CodeOf(x.dtype(), bits)));
  for (const int64_t size : x.shape()) tensor.add_dims(size);
  *tensor.mutable_raw_data() =
      bits > 0 ? ToNibbles(x) : std::string(x.data<char>(), x.bytes().size());
  return tensor;
}

proto::TypeProto TypeProtoOf(const Type& type) {
  proto::TypeProto result;
  proto::TypeProto::Tensor& tensor = *result.mutable_tensor_type();
  if (type.dtype) tensor.set_elem_type(static_cast<int32_t>(CodeOf(*type.dtype)));
  if (!type.shape) return result;
  proto::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const int64_t size : *type.shape) {
    proto::TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (size != kDynamic) dimension.set_dim_value(size);
  }
  return result;
}

Weight ReadTensorProto(const fs::path& path) {
  const FileContents file(path);
  try {
    proto::TensorProto tensor;
    if (!tensor.ParseFromString(file.text()) || !tensor.has_data_type())
      throw InputError("this is no whole TensorProto");
    return ReadTensor(tensor, path);
  } catch (const InputError& error) {
    throw InputError(path.string(), error.what());
  }
}

}  // namespace difftest::onnx
