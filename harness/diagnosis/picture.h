#pragma once

#include "harness/diagnosis/exhibit.h"

namespace difftest::harness {

// Its size does not grow with the tensor's.
Picture PictureOf(const Exhibit& exhibit);

}  // namespace difftest::harness
