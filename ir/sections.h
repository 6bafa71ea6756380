#pragma once

#include <string>
#include <string_view>

#include "ir/scanner.h"

namespace difftest {

// The part of a text that holds one model.
struct Section {
  size_t begin = 0;
  size_t end = 0;
  std::string title = {};
};

// A compiler's log has a section for each "IR Dump After", and other files one for each module.
// `choice` is a number from 1, "last", or a part of a title; it may be empty if there is only one.
// Throws InputError, which lists them.
Section ChooseSection(const Source& source, std::string_view choice);

}  // namespace difftest
