#include "reference/bounds/matrices.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/stack.h>

#include "reference/bounds/window.h"

namespace difftest::reference {
namespace {

// The leading axes of both are the same.
at::Tensor ForEachMatrix(const Multiply& multiply, const at::Tensor& a, const at::Tensor& b) {
  if (a.dim() == 2) return multiply(a.to(at::kDouble), b.to(at::kDouble));
  std::vector<at::Tensor> results;
  for (int64_t i = 0; i < a.size(0); ++i) results.push_back(ForEachMatrix(multiply, a[i], b[i]));
  return at::stack(results);
}

// From C,sides to C,taps,positions.
at::Tensor Patches(const Window& window, const at::Tensor& image, at::IntArrayRef taps) {
  const int64_t sides = std::ssize(taps);
  std::vector<int64_t> padding;
  for (int64_t side = sides; side-- > 0;) padding.insert(padding.end(), 2, window.padding[side]);
  at::Tensor x = at::constant_pad_nd(image, padding);
  for (int64_t side = 0; side < sides; ++side) {
    const int64_t reach = (taps[side] - 1) * window.dilation[side] + 1;
    x = x.unfold(1 + side, reach, window.stride[side]).slice(-1, 0, reach, window.dilation[side]);
  }
  return x.flatten(1 + sides).flatten(1, sides).mT();
}

}  // namespace

ByMatrices MatricesOfMatMul(const at::Tensor& a, const at::Tensor& b) {
  return [left = a.dim() == 1 ? a.unsqueeze(0) : a,
          right = b.dim() == 1 ? b.unsqueeze(1) : b](const Multiply& multiply) {
    if (right.dim() == 2) return ForEachMatrix(multiply, left.flatten(0, -2), right);
    const std::vector<int64_t> batch = at::infer_size(left.sizes().slice(0, left.dim() - 2),
                                                      right.sizes().slice(0, right.dim() - 2));
    const auto batched = [&](const at::Tensor& x) {
      std::vector<int64_t> shape = batch;
      shape.insert(shape.end(), {x.size(-2), x.size(-1)});
      return x.expand(shape);
    };
    return ForEachMatrix(multiply, batched(left), batched(right));
  };
}

ByMatrices MatricesOfConvolution(const Call& call) {
  const std::optional<Window> window = Window::Of(call.name(), call.arguments());
  if (!window || window->is_transposed) return {};
  return [window = *window, images = call.At("input").Unwidened(),
          filter = call.At("weight").Unwidened()](const Multiply& multiply) {
    const at::Tensor rows = filter.flatten(1).unflatten(0, {window.groups, -1});
    std::vector<at::Tensor> results;
    for (const at::Tensor& image : images.unbind()) {
      const at::Tensor patches = Patches(window, image, filter.sizes().slice(2));
      results.push_back(
          ForEachMatrix(multiply, rows, patches.reshape({window.groups, rows.size(2), -1})));
    }
    return at::stack(results);
  };
}

}  // namespace difftest::reference
