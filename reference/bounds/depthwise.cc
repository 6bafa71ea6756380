#include "reference/bounds/depthwise.h"

#include <ATen/ops/constant_pad_nd.h>

#include "reference/bounds/window.h"

namespace difftest::reference {

at::Tensor DepthwiseByTaps(std::string_view op_name, const Stack& arguments) {
  const std::optional<Window> window = Window::Of(op_name, arguments);
  if (!window || !window->is_plain_2d() || window->groups == 1) return {};
  const at::Tensor& image = arguments[0].toTensor();
  const at::Tensor& filter = arguments[1].toTensor();
  if (image.scalar_type() != at::kDouble || filter.size(0) != window->groups || filter.size(1) != 1)
    return {};

  // With channels last, every slice below has long dense rows.
  const int64_t top = window->padding[0];
  const int64_t left = window->padding[1];
  const at::Tensor x =
      at::constant_pad_nd(image.permute({0, 2, 3, 1}).contiguous(), {0, 0, left, left, top, top})
          .contiguous();
  const at::Tensor taps = filter.select(1, 0).permute({1, 2, 0}).contiguous();
  const auto shifted = [&](const at::Tensor& y, int64_t axis, int64_t tap) {
    const int64_t dilation = window->dilation.at(axis);
    const int64_t taps_after = taps.size(axis) - 1 - tap;
    return y.slice(1 + axis, tap * dilation, y.size(1 + axis) - taps_after * dilation,
                   window->stride.at(axis));
  };

  const at::Tensor sum = x.new_zeros(shifted(shifted(x, 0, 0), 1, 0).sizes());
  if (!arguments[2].isNone()) sum.add_(arguments[2].toTensor());
  for (int64_t i = 0; i < taps.size(0); ++i) {
    for (int64_t j = 0; j < taps.size(1); ++j)
      sum.addcmul_(shifted(shifted(x, 0, i), 1, j), taps[i][j]);
  }
  return sum.permute({0, 3, 1, 2}).contiguous();
}

}  // namespace difftest::reference
