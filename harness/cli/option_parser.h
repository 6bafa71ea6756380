#pragma once

#include <functional>
#include <span>

#include "harness/base/option_list.h"

namespace difftest::harness {

struct GivenWords {
  Words operands;
  // Each option that was given, in order, with its value or nothing.
  std::vector<std::pair<std::string, std::string>> options;

  bool Has(std::string_view option) const;
  // Those options as words again; or only the chosen ones.
  Words AsWords(const std::function<bool(const std::string&)>& is_chosen = {}) const;
  // Throws InputError unless there is just one. `what` is for the message.
  const std::string& operand(std::string_view what = "model") const;
};

// Options that are not given stay as they are, and with --help all do. Those of --max take effect,
// for the whole process. Throws InputError.
GivenWords ParseOptions(const OptionList& list, std::span<const std::string> words);

// Both in the order that --help has them.
Words OptionNames(const OptionList& list);
std::string OptionHelpText(const OptionList& list);

}  // namespace difftest::harness
