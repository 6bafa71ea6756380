#pragma once

#include <cstdint>
#include <functional>

namespace difftest::reference {

// Calls `work(i)` for each i below `count`, on LibTorch's threads, which would otherwise spin.
void ForEachInParallel(int64_t count, const std::function<void(int64_t)>& work);

}  // namespace difftest::reference
