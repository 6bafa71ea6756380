// Faults in casts to and from float8, and in the scales of its products.

#include <algorithm>
#include <cmath>

#include "harness/engines/faults/fault.h"
#include "ir/files/file.h"

namespace difftest::harness::faults {
namespace {

Tensor ReadAs(DType dtype, const Tensor& codes) {
  return TensorFromBytes({codes.data<char>(), codes.bytes().size()}, dtype, codes.shape());
}

// `code(x, right)` in a cast to that dtype.
Strike InCastTo(DType dtype, double (*code)(double, double)) {
  return [=](const Site& s) -> Wrong {
    if (s.y().dtype() != dtype || IsFloat8(s.x().dtype())) return {};
    return Mapped(s.y(), [&, x = s.x()](int64_t i, double right) { return code(x.At(i), right); });
  };
}

Wrong FnuzReadAsFn(const Site& s) {
  if (s.x().dtype() != DType::kF8E4M3Fnuz) return {};
  return s.With({{"self", ReadAs(DType::kF8E4M3Fn, s.x())}});
}

Wrong WeightsReadAsFnuz(const Site& s) {
  if (s["mat2"].dtype() != DType::kF8E5M2) return {};
  return s.With({{"mat2", ReadAs(DType::kF8E5M2Fnuz, s["mat2"])}});
}

Wrong FirstRowScaleForAll(const Site& s) {
  const Tensor scales = s["scale_a"];
  if (scales.shape().size() != 2 || scales.shape()[1] != 1) return {};
  return s.WithMapped("scale_a", [&](int64_t, double) { return scales.At(0); });
}

Wrong ScaleOfTheBlockBefore(const Site& s) {
  const Tensor scales = s["scale_a"];
  if (scales.shape().size() != 2) return {};
  return s.WithMapped("scale_a", [&](int64_t i, double) {
    return scales.At(i % scales.shape()[1] > 0 ? i - 1 : i);
  });
}

// In one tile of 128 rows and 4 blocks.
Wrong ScalesNotSwizzled(const Site& s) {
  const Tensor scales = s["scale_a"];
  if (scales.dtype() != DType::kF8E8M0 || scales.size() != 512) return {};
  return s.WithMapped("scale_a", [&](int64_t i, double) {
    return scales.At((i / 4 % 4 * 32 + i / 16) * 4 + i % 4);
  });
}

}  // namespace

Faults SmallFloats() {
  using enum DType;
  const std::vector<std::string> casts = {"aten._to_copy", "aten.to.dtype"};
  const std::vector<std::string> products = {"aten._scaled_mm"};
  return {
      {"float8-cast-overflows", "past 464, e4m3fn is NaN and does not saturate", casts,
       InCastTo(kF8E4M3Fn, [](double x, double right) { return std::abs(x) > 464 ? NAN : right; })},
      {"float8-cast-saturates-early", "e4m3fn saturates at 240, as e4m3fnuz does", casts,
       InCastTo(kF8E4M3Fn, [](double, double right) { return std::clamp(right, -240.0, 240.0); })},
      {"float8-cast-truncates", "e5m2 is the upper byte of an f16", casts,
       InCastTo(kF8E5M2,
                [](double x, double right) {
                  const double step = 2 * formats::kE5M2.HalfUlp(x);
                  return std::abs(x) < formats::kE5M2.largest() ? std::trunc(x / step) * step
                                                                : right;
                })},
      {"float8-fnuz-read-as-fn", "e4m3fnuz is widened with the bias of e4m3fn", casts,
       FnuzReadAsFn},
      {"scaled-mm-fnuz-weights", "weights in e5m2 are read as e5m2fnuz", products,
       WeightsReadAsFnuz},
      {"scaled-mm-first-row-scale", "every row gets the first row's scale", products,
       FirstRowScaleForAll},
      {"scaled-mm-block-before", "a block gets the scale of the one before it", products,
       ScaleOfTheBlockBefore},
      {"scaled-mm-not-swizzled", "MX scales are read row by row", products, ScalesNotSwizzled},
  };
}

}  // namespace difftest::harness::faults
