#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "ir/format.h"

namespace difftest {

// A place in a source file, counted from 1.
struct Location {
  int line = 0;
  int column = 0;
};

// The user's model, data or options are at fault, and the message says how.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  InputError(std::string_view file, std::string_view cause)
      : std::runtime_error(Format("{}: {}", file, cause)) {}
  InputError(std::string_view file, Location at, std::string_view cause)
      : std::runtime_error(Format("{}:{}:{}: {}", file, at.line, at.column, cause)) {}
};

struct Op;

// The program may well be valid, but one side cannot run this op.
class UnsupportedError : public std::runtime_error {
 public:
  explicit UnsupportedError(const std::string& reason, const Op* op = nullptr)
      : std::runtime_error(reason), op_(op) {}

  // Null until the error has passed the code that knows which op was running.
  const Op* op() const { return op_; }

 private:
  const Op* op_;
};

}  // namespace difftest
