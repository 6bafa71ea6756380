#pragma once

#include <cstddef>
#include <string_view>

namespace difftest::subject {

// One of Highway's targets. Each engine has its own, so Highway's process-wide choice is not used.
struct SimdTarget {
  size_t table_index = 0;
};

// The best target if `name` is empty. Throws InputError for one that is not available.
SimdTarget FindSimdTarget(std::string_view name);

// The version for `target` of a function that HWY_EXPORT has exported.
#define DIFFTEST_FOR_TARGET(function, target) (HWY_DISPATCH_TABLE(function)[(target).table_index])

}  // namespace difftest::subject
