#include "fuzz/ops/ggml/operands.h"

#include <cmath>
#include <cstring>

#include "ir/format.h"
#include "ir/ggml/block_types.h"
#include "ir/ggml/ops.h"

namespace difftest::fuzz::ggml_ops {
namespace {

Ints StridesOf(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

// Any codes, and now and then only the extreme ones. The scales are finite, as a quantizer's are.
Tensor RandomBlocks(Builder& b, const ggml::BlockType& type, const Shape& shape) {
  const Tensor bytes = FillBetween(DType::kU8, shape, 0, 255, b.Bits());
  const int64_t extreme = b.Pick({-1, -1, -1, -1, -1, 0, 0x7F, 0x81, 0xFF});
  for (uint8_t& byte : bytes.elements<uint8_t>()) {
    if (extreme >= 0) byte = extreme;
    if (type.name == "q8_0" && byte == 0x80) byte = 0x81;  // No quantizer writes -128.
  }
  const int exponent = b.Pick({-22, -14, -10, -8, -6, -6, -3, 0});
  for (int64_t first = 0; first < bytes.size(); first += type.bytes) {
    if (type.scale_at < 0) {
      bytes.Set(first, static_cast<double>(128 + exponent + b.Between(-2, 2)));
      continue;
    }
    const Tensor scales(DType::kF16, {type.has_minimum ? 2 : 1});
    for (int64_t i = 0; i < scales.size(); ++i)
      scales.Set(i, b.OneIn(30) ? 0 : std::ldexp(2 * b.Uniform() - 1, exponent));
    std::memcpy(bytes.data<uint8_t>() + first + type.scale_at, scales.data<void>(),
                scales.bytes().size());
  }
  return bytes;
}

}  // namespace

void AddRows(OpTable& table, std::string_view stem, const Generator& generate, Role role,
             int weight) {
  const ggml::OpForm& form = *ggml::FindForm(Format("ggml.{}", stem));
  std::string signature;
  for (const ggml::Source& source : form.sources)
    signature += Format("{}{} ", source.name, source.is_optional ? "?" : "");
  for (const ggml::Parameter& parameter : form.parameters) {
    signature += parameter.neutral ? Format("{}={} ", parameter.name, *parameter.neutral)
                                   : Format("{} ", parameter.name);
  }
  signature += form.extra;
  for (const std::string& name : ggml::NamesOf(form)) {
    const bool has_all_floats = form.takes_blocks && ggml::BlockTypeOfOp(name) == nullptr;
    table.push_back({name, signature, generate, role, has_all_floats ? 4 * weight : weight});
  }
}

Shape Lifted(Shape shape) {
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return shape;
}

Ref Fresh(Builder& b, DType dtype, const Shape& shape) {
  if (shape.size() < 2 || !b.OneIn(4)) return b.Input(b.Data(dtype, shape));
  Shape whole = shape;
  const bool is_swapped = shape.size() > 2 && b.Flip();
  const size_t axis = shape.size() - 2;
  if (is_swapped) std::swap(whole[axis], whole[axis - 1]);
  if (!is_swapped || b.Flip()) whole.back() += b.Pick({1, 8, 32});
  Ints strides = StridesOf(whole);
  if (is_swapped) std::swap(strides[axis], strides[axis - 1]);
  return b.Add("ggml.view", {b.Input(b.Data(dtype, whole)), shape, strides, 0}, dtype, shape);
}

Ref First(Builder& b, DTypes dtypes, const Shape& shape) {
  if (b.has_focus()) return b.Self({dtypes, 1, 4, false});
  const DType dtype = b.Pick(dtypes);
  return Fresh(b, dtype, shape.empty() ? b.AnyShape(b.Between(1, 4)) : shape);
}

Ref Matrices(Builder& b, Shape rows, int64_t columns) {
  const ggml::BlockType* type = ggml::BlockTypeOfOp(b.op());
  if (type != nullptr) {
    rows.insert(rows.end(), {std::max<int64_t>(columns / type->size, 1), type->bytes});
    return b.Constant(RandomBlocks(b, *type, rows));
  }
  const DType dtype = b.Pick({DType::kF32, DType::kF16, DType::kF16, DType::kBF16});
  rows.push_back(columns);
  return b.Flip() ? b.Constant(b.Data(dtype, rows)) : Fresh(b, dtype, rows);
}

int64_t RowLength(Builder& b) {
  const ggml::BlockType* type = ggml::BlockTypeOfOp(b.op());
  if (b.OneIn(20)) return 256 * b.Between(4, 16);
  if (type == nullptr) return b.Flip() ? b.Size(300) : 32 * b.Between(1, 9);
  return type->size * b.Between(1, type->size == 32 ? 18 : 3);
}

Ref DistinctIndices(Builder& b, DType dtype, const Shape& shape, int64_t end) {
  const Tensor indices(dtype, shape);
  for (int64_t first = 0; first < indices.size(); first += shape.back()) {
    const Ints order = b.Permutation(end);
    for (int64_t i = 0; i < shape.back(); ++i)
      indices.Set(first + i, static_cast<double>(order[i]));
  }
  return b.Input(indices);
}

}  // namespace difftest::fuzz::ggml_ops
