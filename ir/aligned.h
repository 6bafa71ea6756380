#pragma once

#include <cstdint>
#include <cstdlib>
#include <new>

// Aligned memory from plain malloc(). glibc's own needs a little more room than it hands out, so a
// block that is freed cannot serve the next of the same size, and the heap grows op after op.
namespace difftest {

// `alignment` is a power of two, and at least a pointer's size. Throws std::bad_alloc.
inline void* AllocateAligned(size_t bytes, size_t alignment) {
  auto* block = static_cast<char*>(std::malloc(bytes + alignment));
  if (block == nullptr) throw std::bad_alloc();
  char* memory = block + alignment - reinterpret_cast<uintptr_t>(block) % alignment;
  reinterpret_cast<void**>(memory)[-1] = block;
  return memory;
}

inline void FreeAligned(void* memory) {
  if (memory != nullptr) std::free(static_cast<void**>(memory)[-1]);
}

}  // namespace difftest
