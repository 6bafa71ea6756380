#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>

#include "harness/base/option_list.h"

namespace boost::program_options {
class options_description;  // NOLINT(readability-identifier-naming)
class value_semantic;       // NOLINT(readability-identifier-naming)
}  // namespace boost::program_options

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

// Fills the options that are added to it from a command line. They have to outlive it.
class OptionParser final : public OptionList {
 public:
  void Add(const char* name, bool& flag) override;
  void Add(const char* name, std::string& text) override;
  void Add(const char* name, Words& repeated) override;
  void Add(const char* name, std::optional<int64_t>& number, int64_t least, int64_t most) override;
  void Add(const char* name, std::optional<double>& number, double least, double most) override;

  // Options that are not given stay as they are, and with --help all do. Those of --max take
  // effect, for the whole process. Throws InputError.
  GivenWords Parse(std::span<const std::string> words) const;

  Words names() const;
  std::string Help() const;

 private:
  struct Entry {
    std::function<boost::program_options::value_semantic*(const char* operand)> make_value;
    std::string range = {};  // Of a number.
  };

  template <typename T>
  void AddNumber(const char* name, std::optional<T>& number, T least, T most);
  boost::program_options::options_description Description() const;

  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace difftest::harness
