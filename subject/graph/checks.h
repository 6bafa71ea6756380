#pragma once

#include <string>
#include <string_view>

#include "ir/error.h"
#include "ir/format.h"

namespace difftest::subject {

// Throws InputError unless `holds`.
inline void Require(bool holds, std::string_view what_is_wrong) {
  if (!holds) throw InputError(std::string(what_is_wrong));
}

// An axis that may count from the end.
inline size_t WrapAxis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count)
    throw InputError(Format("axis {} is out of range for rank {}", axis, rank));
  return axis < 0 ? axis + count : axis;
}

}  // namespace difftest::subject
