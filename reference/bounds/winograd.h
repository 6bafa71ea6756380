#pragma once

#include <functional>

#include "reference/bounds/sum.h"

namespace difftest::reference {

// Whether the profile declares Winograd, and the call is a convolution that may use it.
bool MayUseWinograd(const Call& call);

// Makes `sum` that of the transformed terms. `convolve(pixels, taps)` is the op on such sizes.
void AllowWinograd(const Call& call, const Magnitude& image, const Magnitude& filter,
                   const std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>& convolve,
                   Sum& sum);

}  // namespace difftest::reference
