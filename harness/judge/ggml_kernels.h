#pragma once

#include <functional>

#include "harness/judge/judge.h"

namespace difftest::harness {

// A backend of ggml's picks among kernels by type, shape and processor, and each treats a product's
// activations in a way of its own. So a value that diverges is judged again for each of the others
// that the profile allows, and keeps its best verdict. `judge` is given a profile with that kernel.
Judgement JudgeByAnyKernel(const reference::Profile& profile,
                           const std::function<Judgement(const reference::Profile&)>& judge);

}  // namespace difftest::harness
