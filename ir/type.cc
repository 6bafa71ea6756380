#include "ir/type.h"

#include <algorithm>

namespace difftest {

bool Type::Admits(std::optional<DType> actual_dtype, const Shape& actual_shape) const {
  if (!is_tensor()) return kind == Kind::kOther;
  const auto fits = [](int64_t declared, int64_t actual) {
    return declared == kDynamic || declared == actual;
  };
  return (!dtype || dtype == actual_dtype) &&
         (!shape || std::ranges::equal(*shape, actual_shape, fits));
}

}  // namespace difftest
