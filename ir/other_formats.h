#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// What people take for a model that can be read. Each is refused by name, with the way on.
namespace difftest {

// By its contents, or else by its name. Throws InputError.
void RefuseOtherFormat(std::string_view bytes, const std::string& path);

// The folder holds no program. Throws InputError.
[[noreturn]] void RefuseFolder(const std::filesystem::path& folder);

}  // namespace difftest
