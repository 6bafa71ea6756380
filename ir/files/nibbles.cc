#include "ir/files/nibbles.h"

namespace difftest {

Tensor FromNibbles(std::string_view bytes, DType dtype, const Shape& shape) {
  const Tensor values(dtype, {16});
  for (int code = 0; code < values.size(); ++code) {
    const int whole = dtype == DType::kI8 && code > 7 ? code - 16 : code;
    values.Set(code, IsFloat(dtype) ? Decode(formats::kE2M1, code) : whole);
  }
  Tensor x(dtype, shape);
  for (int64_t i = 0; i < x.size(); ++i)
    x.bytes()[i] = values.bytes()[static_cast<uint8_t>(bytes[i / 2]) >> (4 * (i % 2)) & 15];
  return x;
}

std::string ToNibbles(const Tensor& x) {
  std::string bytes((x.size() + 1) / 2, '\0');
  for (int64_t i = 0; i < x.size(); ++i) {
    const int code =
        IsFloat(x.dtype()) ? Encode(formats::kE2M1, x.At(i)) : x.data<uint8_t>()[i] & 15;
    bytes[i / 2] = static_cast<char>(bytes[i / 2] | code << (4 * (i % 2)));
  }
  return bytes;
}

}  // namespace difftest
