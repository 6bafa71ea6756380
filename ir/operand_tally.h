#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "ir/program.h"

namespace difftest {

// Which of an op's named operands a side has looked at. Both sides read the same file, so what both
// skipped would go unnoticed.
class OperandTally {
 public:
  void Note(size_t place) const { read_ |= place < kMostOperands ? uint64_t{1} << place : 0; }
  void NoteAll() const { read_ = UINT64_MAX; }
  void Note(const Op& op, std::initializer_list<std::string_view> names) const;

  // Throws UnsupportedError if an operand was not noted.
  void RefuseRest(const Op& op, std::string_view side) const;

 private:
  static constexpr size_t kMostOperands = 64;

  mutable uint64_t read_ = 0;
};

}  // namespace difftest
