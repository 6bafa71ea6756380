#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "ir/error.h"

// Reading a binary file at offsets that the file itself gives.
namespace difftest {

inline std::string_view Part(std::string_view bytes, uint64_t offset, uint64_t length) {
  if (offset > bytes.size() || length > bytes.size() - offset)
    throw InputError("the file is cut short or damaged");
  return bytes.substr(offset, length);
}

// A little-endian T, widened so that sums of several cannot overflow it.
template <typename T = uint64_t>
uint64_t Field(std::string_view bytes, uint64_t offset) {
  T value = 0;
  const std::string_view field = Part(bytes, offset, sizeof(T));
  std::memcpy(&value, field.data(), field.size());
  return value;
}

}  // namespace difftest
