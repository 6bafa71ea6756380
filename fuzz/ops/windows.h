#pragma once

#include "fuzz/builder.h"

// Shapes for the convolutions, pools and products of every format.
namespace difftest::fuzz {

// How a window slides over the spatial axes. Each is drawn apart, and at least one window fits.
struct Sliding {
  Ints kernel;
  Ints stride;
  Ints dilation;
  Ints before;
  Ints after;
};

struct SlidingRules {
  bool dilates = true;
  bool is_symmetric = true;
  bool is_pool = false;  // It pads by half of its kernel at most.
};

Sliding DrawSliding(Builder& b, const Shape& sides, SlidingRules rules);

// One int may stand for several equal ones.
Ints Abbreviated(Builder& b, const Ints& sizes);

// A batch, channels and that many sides.
Shape DrawImage(Builder& b, int64_t sides);

struct Filter {
  Shape shape;
  int64_t groups;
};

Filter DrawFilter(Builder& b, const Shape& image, const Ints& kernel);

// Its sizes are the rows, the depth and the columns.
std::optional<Layer> MaybeProductOfLayer(Builder& b);

// Rows and a depth, with that many axes before them.
Shape DrawMatrix(Builder& b, int64_t batch_axes);

// The number of columns for a product with that left operand.
int64_t DrawColumns(Builder& b, const Shape& left);

struct AttentionSizes {
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t depth;
};

// A prompt of hundreds of tokens, or a few tokens after a cache of up to 8,192.
std::optional<AttentionSizes> MaybeAttentionOfLayer(Builder& b);

// The right operand's shape in numpy's matmul.
Shape DrawRight(Builder& b, const Shape& left);

// A product's weights. They are dequantized codes if `x` is, with the output's channels along
// `axis`.
Ref WeightsFor(Builder& b, Ref x, const Shape& shape, int64_t axis);

}  // namespace difftest::fuzz
