#include "ir/files/json_file.h"

#include <algorithm>

#include "ir/error.h"

namespace difftest {

nlohmann::json ParseJsonFile(std::string_view text, std::string_view path) {
  // The library's message starts with its own name for the error, and then the place.
  const auto after = [](std::string_view message, std::string_view mark) {
    return Format("this is not valid JSON: {}", message.substr(message.find(mark) + mark.size()));
  };
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    const Location at{static_cast<int>(1 + std::ranges::count(before, '\n')),
                      static_cast<int>(before.size() - before.rfind('\n'))};
    throw InputError(path, at, after(error.what(), ": "));
  } catch (const nlohmann::json::out_of_range& error) {
    throw InputError(path, after(error.what(), "] "));
  }
}

}  // namespace difftest
