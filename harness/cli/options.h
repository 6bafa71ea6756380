#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The options of all commands. `accepted` names those that one command takes.
namespace difftest::harness {

struct Option {
  enum class Kind : uint8_t { kPlain, kRepeated, kFileToRead, kFileToWrite };

  const char* name;
  const char* operand;  // Null for a switch.
  const char* help;
  Kind kind = Kind::kPlain;
};

const Option& OptionCalled(std::string_view name);

// Where an option's value names a file or a folder to read, as `@x.npy` does from 1; or npos.
size_t StartOfPathToRead(std::string_view name, std::string_view value);

struct GivenWords {
  std::vector<std::string> operands;
  // Each option that was given, in order, with its value or nothing.
  std::vector<std::pair<std::string, std::string>> options;
};

// Throws InputError.
GivenWords SortWords(std::span<const std::string> words,
                     const std::vector<std::string_view>& accepted);

std::string DescribeOptions(const std::vector<std::string_view>& accepted);

}  // namespace difftest::harness
