#pragma once

#include <vector>

#include "subject/graph/graph.h"

// Windows that slide over N,C,H,W images.
namespace difftest::subject {

using Windows = std::vector<Pool::Window>;

// How a window slides along one axis.
struct Slide {
  int64_t kernel = 1;
  int64_t stride = 1;
  Padding padding = {};
  int64_t dilation = 1;
  bool ceil_mode = false;       // The last window may hang over the end, if it starts in the image.
  bool counts_padding = false;  // In a mean's divisor.
};
Windows WindowsOf(const Slide& slide, int64_t size);

// The result is N,H,W,C, and is left in its compute type, or for a maximum perhaps the image's.
View PoolImage(Graph& graph, const View& image, Pool op);

// Where each tap of each window lies in a row-major image of these sides: taps by windows, both
// row-major. A tap on padding is at the image's size, one past its end.
struct Patches {
  Shape counts;  // Of the windows along each side.
  int64_t taps = 1;
  std::vector<int64_t> positions = {};
};
// `counts` are those that fit, unless they are given.
Patches PatchesOf(const std::vector<Slide>& slides, const Shape& sides, Shape counts = {});

// From ...,taps·windows to ...,pixels: adds up what falls on each pixel, in the compute type.
View AddPatches(Graph& graph, const View& x, const Patches& patches, int64_t pixels);

}  // namespace difftest::subject
