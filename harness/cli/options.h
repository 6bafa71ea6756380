#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "harness/base/option_list.h"
#include "harness/cli/option_parser.h"

namespace difftest::harness {

// What is the same of an option in every command that takes it.
struct Option {
  enum class Kind : uint8_t { kPlain, kFileToRead, kFileToWrite };

  const char* name;
  const char* operand;  // Null for a switch.
  const char* help;
  Kind kind = Kind::kPlain;
};

// In the order that --help has them.
std::span<const Option> AllOptions();
const Option& OptionCalled(std::string_view name);

// Where an option's value names a file or a folder to read, as `@x.npy` does from 1; or npos.
size_t StartOfPathToRead(std::string_view name, std::string_view value);

// The subjects, passes, profiles and limits that there are, as far as these options ask for them.
std::string DescribeChoices(const Words& options);

// A slip such as `--report model.mlir` must not cost the user a file. Throws InputError if one that
// the options would write is one that is read, or is written twice. `files` are those that the
// operand stands for, once they are known.
void RefuseToOverwrite(const GivenWords& given,
                       const std::vector<std::filesystem::path>& files = {});

}  // namespace difftest::harness
