#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace difftest::harness {

using Words = std::vector<std::string>;

// A struct of options lists them once, by their names on the command line, and has to outlive the
// list. That serves to fill them from words, and to write those words again. One that is not given
// is empty or false.
class OptionList {
 public:
  template <typename T>
  struct Ranged {
    std::optional<T>* number;
    T least, most;
  };
  using Target = std::variant<bool*, std::string*, Words*, Ranged<int64_t>, Ranged<double>>;

  template <typename T>
  void Add(const std::string& name, T& value) {
    entries_.emplace_back(name, &value);
  }
  template <typename T>
  void Add(const std::string& name, std::optional<T>& number, std::type_identity_t<T> least,
           std::type_identity_t<T> most) {
    entries_.emplace_back(name, Ranged<T>{&number, least, most});
  }

  // Null if it has no such option.
  const Target* Find(std::string_view name) const;
  Words GivenNames() const;
  // The options that are given, after `words`.
  Words AsWords(Words words = {}) const;

 private:
  std::vector<std::pair<std::string, Target>> entries_;
};

// Each item of a repeated option may itself be a list with commas.
Words SplitAll(const Words& repeated);

}  // namespace difftest::harness
