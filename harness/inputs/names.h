#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace difftest::harness {

// A dump's tensors by our keys. `map` may be empty, or a file of the form that
// docs/reference/files.md gives. Entries of it that fit no tensor are added to `warnings`. Throws
// InputError.
NamedTensors Renamed(const NamedTensors& tensors, const std::filesystem::path& map,
                     std::vector<std::string>& warnings, std::string_view owner = "dump");

// A file that maps the first name of each entry to the second. It does not end its last line.
std::string NamesFileText(const std::vector<std::pair<std::string, std::string>>& entries);

}  // namespace difftest::harness
