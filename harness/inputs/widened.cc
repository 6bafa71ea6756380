#include <cmath>

#include "harness/inputs/retype.h"
#include "ir/files/file.h"

namespace difftest::harness {

Tensor AsComputed(const Tensor& stored, DType dtype) {
  const DType wide = stored.dtype();
  const bool lacks_in_numpy = IsHalf(dtype) || IsFloat8(dtype);
  if (lacks_in_numpy && !IsFloat(wide) && wide != DType::kBool && SizeOf(wide) == SizeOf(dtype))
    return TensorFromBytes({stored.data<char>(), stored.bytes().size()}, dtype, stored.shape());
  const bool is_wider = SizeOf(wide) > SizeOf(dtype) || dtype == DType::kBool;
  if (wide == dtype || IsFloat(wide) != IsFloat(dtype) || !is_wider) return stored;

  const Range range = RangeOf(dtype);
  Tensor narrow(dtype, stored.shape());
  for (int64_t i = 0; i < stored.size(); ++i) {
    const double value = stored.At(i);
    if (std::isfinite(value) && (value < range.lowest || value > range.highest)) return stored;
    narrow.Set(i, value);
    if (narrow.At(i) != value && !std::isnan(value)) return stored;
  }
  return narrow;
}

Tensor Losslessly(const Tensor& stored, DType dtype) {
  if (!IsHalf(stored.dtype()) || dtype != DType::kF32) return AsComputed(stored, dtype);
  Tensor wide(dtype, stored.shape());
  for (int64_t i = 0; i < stored.size(); ++i) wide.Set(i, stored.At(i));
  return wide;
}

}  // namespace difftest::harness
