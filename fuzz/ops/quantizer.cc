#include "fuzz/ops/quantizer.h"

#include <cmath>

namespace difftest::fuzz {

Quantizer DrawQuantizer(Builder& b, Range codes, const Shape& shape, DType scale_type,
                        DType zero_point_type) {
  Quantizer q = {Tensor(scale_type, shape), Tensor(zero_point_type, shape),
                 static_cast<int64_t>(codes.lowest), static_cast<int64_t>(codes.highest)};
  const double first = DrawScale(b, scale_type);
  const bool is_symmetric = (b.OneIn(3) && codes.lowest <= 0) || IsFloat8(zero_point_type);
  // Beyond this a zero point is no whole number in f32, where PyTorch adds it.
  const Range zero_points = {std::max(codes.lowest, -0x1p16), std::min(codes.highest, 0x1p16)};
  for (int64_t i = 0; i < q.scales.size(); ++i) {
    q.scales.Set(i, i == 0 ? first : first * b.Pick({1.0, 2.0, 0.5, 0.75, 1.3}));
    q.zero_points.Set(i, is_symmetric ? 0 : static_cast<double>(DrawZeroPoint(b, zero_points)));
  }
  return q;
}

void AimAt(Builder& b, Ref x, Quantizer& quantizer) {
  Variable& root = b.result()[b.Root(x)];
  if (b.IsFresh(x) && !b.OneIn(4)) {
    root.pattern = b.OneIn(3) ? Pattern::kSaturating : Pattern::kTies;
    root.contents =
        FillForQuantizer(root.dtype, root.shape, root.pattern, quantizer.scale(), b.Bits());
    return;
  }
  if (root.contents.size() == 0 || b.OneIn(5)) return;
  const double size = std::abs(root.contents.At(b.Between(0, root.contents.size() - 1)));
  if (std::isnan(size) || size < 0x1p-6 || size > 0x1p12) return;
  const int shift = std::ilogb(size) - 4 - std::ilogb(quantizer.scale());
  for (int64_t i = 0; i < quantizer.scales.size(); ++i)
    quantizer.scales.Set(i, std::ldexp(quantizer.scales.At(i), shift));
}

}  // namespace difftest::fuzz
