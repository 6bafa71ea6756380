#include "harness/footprint.h"

#include <algorithm>

#include "ir/format.h"
#include "ir/limits.h"
#include "reference/reference.h"

namespace difftest::harness {

Footprint FootprintOf(const Function& function) {
  Footprint footprint;
  for (const Op& op : function.body.ops) {
    if (op.kind != OpKind::kOperator || reference::MayAlias(op.name)) continue;
    for (const ValueId result : op.results) {
      const Type& type = function.values[result].type;
      if (!type.dtype || !type.shape) continue;
      auto size = static_cast<double>(SizeOf(*type.dtype));
      for (const int64_t side : *type.shape)
        size *= static_cast<double>(std::max<int64_t>(side, 0));
      footprint = {footprint.total + size, std::max(footprint.largest, size)};
    }
  }
  return footprint;
}

std::string ShortageOfMemory(const Function& function, bool is_streamed) {
  // The fp64 oracle of a 3×3 convolution unfolds its input, and takes 18 times its size for that
  // alone.
  constexpr double kCopiesWhileJudged = 32;
  const auto [total, largest] = FootprintOf(function);
  const auto memory = static_cast<double>(MaxBytes(Limit::kMemory));
  if (total <= memory || (is_streamed && largest * kCopiesWhileJudged <= memory)) return "";
  return Format(
      "its values take {:.0f} GB, the largest {:.1f} GB, so export it for a smaller input. For "
      "memory, {}",
      total / 1e9, largest / 1e9, DescribeLimit(Limit::kMemory));
}

}  // namespace difftest::harness
