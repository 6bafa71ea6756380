#pragma once

#include "harness/explain/causes/example.h"

namespace difftest::harness {

// Its size does not grow with the tensor's.
Picture PictureOf(const Example& example);

}  // namespace difftest::harness
