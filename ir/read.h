#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "ir/program.h"

namespace difftest {

// Reads a model, telling its format from its content. Throws InputError.
Program ReadProgram(const std::filesystem::path& path);

// The same for text in memory. `path` stands in messages.
Program ParseProgram(std::string_view text, const std::string& path = "<text>");

}  // namespace difftest
