#include "ir/format.h"

namespace difftest {

std::string FormatArguments(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

}  // namespace difftest
