#pragma once

#include <filesystem>
#include <functional>
#include <map>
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

// From a name that is wanted to the given one that was probably meant for it.
using NamePairs = std::map<std::string, std::string>;

// Pairs names that are a slip apart, or of which one ends with the other, the nearest first and
// each at most once. `may_pair` is asked with their places in the two lists.
NamePairs NearMisses(const std::vector<std::string>& wanted, const std::vector<std::string>& given,
                     const std::function<bool(size_t, size_t)>& may_pair = {});

// "; did you mean 'Mask' for 'mask'?", or nothing.
std::string DescribeNearMisses(const NamePairs& pairs);

}  // namespace difftest::harness
