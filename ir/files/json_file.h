#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace difftest {

// Throws an InputError with the line, the column and the cause if `text` is not JSON.
nlohmann::json ParseJsonFile(std::string_view text, std::string_view path);

}  // namespace difftest
