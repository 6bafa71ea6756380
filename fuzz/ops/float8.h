#pragma once

#include "fuzz/builder.h"

namespace difftest::fuzz {

// An operand for a cast to a small float format. Often its values lie on and beside the ties, and
// around both ends of the range.
Ref ToBeRounded(Builder& b, DTypes dtypes, const FloatFormat& format);

// A cast's operand and its dtype: two of `usual`, or now and then to or from a float8.
std::pair<Ref, DType> DrawCast(Builder& b, DTypes usual);

}  // namespace difftest::fuzz
