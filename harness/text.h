#pragma once

#include <string>
#include <string_view>
#include <vector>

// Small helpers for messages.
namespace difftest::harness {

std::vector<std::string> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& items, std::string_view separator = ", ");

// "a, b, c and 12 more", or "nothing".
std::string Abridge(const std::vector<std::string>& items, size_t most = 5);

// "1 op", "2 ops".
std::string Count(size_t count, std::string_view noun);

// With control characters replaced, so that a model's text cannot drive the terminal.
std::string Printable(std::string_view text);

}  // namespace difftest::harness
