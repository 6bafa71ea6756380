// docs/design/judging.md derives these.

#include "reference/bounds/winograd.h"

#include <ATen/ops/kron.h>
#include <ATen/ops/max_pool2d.h>

#include <algorithm>
#include <cmath>

#include "reference/bounds/window.h"

namespace difftest::reference {
namespace {

int64_t ChannelsOf(const at::Tensor& filter) { return filter.numel() / filter.size(0) / 9; }

// F(2×2, 3×3) mixes only the pixels of an output's own window, and each with these multiples of the
// taps along one axis, whichever of its square's two outputs it is.
at::Tensor MixedTaps(const at::Tensor& taps) {
  const at::Tensor mixing = taps.new_ones({3, 3});
  mixing[0][2] = 2;
  mixing[2][0] = 2;
  return taps.reshape({-1, 9}).mm(at::kron(mixing, mixing)).view(taps.sizes());
}

}  // namespace

bool MayUseWinograd(const Call& call) {
  const Profile& profile = call.profile();
  const std::optional<Window> window =
      profile.winograd_tile == 0 ? std::nullopt : Window::Of(call.name(), call.arguments());
  if (!window || window->is_transposed || window->stride.size() < 2) return false;
  const at::Tensor filter = call.At("weight").native;
  for (const int64_t side : {-1, -2}) {
    if (filter.size(side) != 3 || window->stride.end()[side] != 1 ||
        window->dilation.end()[side] != 1)
      return false;
  }
  return ChannelsOf(filter) >= profile.winograd_channels &&
         (profile.winograd_tile == 2 ||
          (window->is_plain_2d() && std::ranges::max(window->padding) <= 1));
}

void AllowWinograd(const Call& call, const Magnitude& image, const Magnitude& filter,
                   const std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>& convolve,
                   Sum& sum) {
  const auto channels = static_cast<double>(ChannelsOf(filter.sizes));
  if (call.profile().winograd_tile == 2) {
    sum.magnitude = convolve(image.sizes, MixedTaps(filter.sizes));
    if (filter.has_special) sum.magnitude += HUGE_VAL;
    sum.count = channels + 1;
    sum.roundings = 11;  // 2 of a pixel, 4 of a tap, the product, and 4 on the way back.
    sum.gain *= 4.5;     // The most that a transform can grow its operand by.
    // Whole taps become quarters.
    sum.is_whole =
        sum.is_whole && sum.magnitude.max().item<double>() * 4 *
                                std::max(call.unit(), UnitRoundoff(call.profile().accumulator)) <
                            1;
    return;
  }
  // F(4×4, 3×3) mixes all taps with all pixels of a square, which lies within 9×9 around each of
  // its outputs. Along one axis its gain is the largest Σ |A[j][i]| · |G[j][tap]| · Σ |B[j]|.
  constexpr double kGain = 88.0 / 3;
  const at::Tensor centre = filter.sizes.new_zeros(filter.sizes.sizes());
  centre.select(3, 1).select(2, 1).copy_(filter.sizes.sum({2, 3}) * (kGain * kGain));
  sum.magnitude = convolve(at::max_pool2d(image.sizes, 9, 1, 4), centre) +
                  (sum.has_special_factor ? HUGE_VAL : 0);
  sum.count = channels + 24;
  sum.is_whole = false;
}

}  // namespace difftest::reference
