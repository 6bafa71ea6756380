#pragma once

#include "subject/blocks/windows.h"
#include "subject/lowering/call.h"

namespace difftest::subject {

struct Geometry {
  std::vector<Slide> slides;
  int64_t groups = 1;
  bool is_transposed = false;
  Shape output_padding = {};
};

// Of the last two sides. One side alone is the width.
Convolution Planar(const Geometry& geometry);

// Of a call that starts with (input, filter, bias).
Traced ConvolveAny(const Call& call, const Geometry& geometry);

// The attributes of a plain convolution of a batch of 2-D images. Throws UnsupportedError for
// others.
Convolution ConvolutionOf(const Call& call);

}  // namespace difftest::subject
