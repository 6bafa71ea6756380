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

// Tables go from the best target down, and are null for those that a file is not compiled for.
template <typename Function>
Function BestAtMost(const Function* table, SimdTarget target) {
  for (table += target.table_index; *table == nullptr;) ++table;
  return *table;
}

// The version for `target` of a function that HWY_EXPORT has exported.
#define DIFFTEST_FOR_TARGET(function, target) BestAtMost(HWY_DISPATCH_TABLE(function), target)

}  // namespace difftest::subject
