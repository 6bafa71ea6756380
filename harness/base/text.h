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

// The fewest insertions, deletions, changes and swaps of neighbours that make `a` into `b`.
size_t EditDistance(std::string_view a, std::string_view b);

// "; did you mean 'run'?" if one of `choices` is a slip away from `word`, and else nothing.
std::string Suggestion(std::string_view word, const std::vector<std::string>& choices);

// With numbers by their value: "x2" comes before "x10".
bool NaturalLess(const std::string& a, const std::string& b);

// The words as a command for a POSIX shell.
std::string ShellCommand(const std::vector<std::string>& words);

// A path that cannot be taken for an option.
std::string AsOperand(const std::string& path);

// With control characters replaced, so that a model's text cannot drive the terminal.
std::string Printable(std::string_view text);

}  // namespace difftest::harness
