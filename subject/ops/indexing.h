#pragma once

#include "subject/lowering/call.h"

namespace difftest::subject {

// x[indices], with the indexed axes merged into one.
struct Subscript {
  Axes order;    // It brings the indexed axes together, where the result has their indices' axes.
  View table;    // x in that order, with those axes merged.
  size_t axis;   // The merged one.
  View indices;  // Along it, in the shape that the indices broadcast to.
};

// Of a call that starts with (self, list of indices, masks and None).
Subscript SubscriptOf(const Call& call);

// `x` cut down to the shape of `indices` along every other axis.
View Beside(const View& x, size_t axis, const View& indices);

}  // namespace difftest::subject
