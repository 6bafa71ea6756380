#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace difftest::harness {

// From a name that is wanted to the given one that was probably meant for it.
using NamePairs = std::map<std::string, std::string>;

// Pairs names that are a slip apart, or of which one ends with the other, the nearest first and
// each at most once. `may_pair` is asked with their places in the two lists.
NamePairs NearMisses(const std::vector<std::string>& wanted, const std::vector<std::string>& given,
                     const std::function<bool(size_t, size_t)>& may_pair = {});

// "; did you mean 'Mask' for 'mask'?", or nothing.
std::string DescribeNearMisses(const NamePairs& pairs);

}  // namespace difftest::harness
