#pragma once

#include <format>
#include <string>

namespace difftest {

std::string FormatArguments(std::string_view pattern, std::format_args arguments);

// std::format, but with its machinery compiled once. That would otherwise cost each file that
// writes a message about five seconds.
template <typename... Arguments>
std::string Format(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  return FormatArguments(pattern.get(), std::make_format_args(arguments...));
}

}  // namespace difftest
