#include "harness/base/option_list.h"

#include <algorithm>

#include "harness/base/text.h"
#include "ir/format.h"

namespace difftest::harness {

namespace {

// One for each time that the option is given. That of a switch is empty.
Words ValuesOf(const bool* flag) { return Words(*flag ? 1 : 0); }
Words ValuesOf(const std::string* text) { return text->empty() ? Words() : Words{*text}; }
Words ValuesOf(const Words* repeated) { return *repeated; }

template <typename T>
Words ValuesOf(const OptionList::Ranged<T>& ranged) {
  return *ranged.number ? Words{Format("{}", **ranged.number)} : Words();
}

}  // namespace

const OptionList::Target* OptionList::Find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &decltype(entries_)::value_type::first);
  return found == entries_.end() ? nullptr : &found->second;
}

Words OptionList::GivenNames() const {
  Words names;
  for (const auto& [name, target] : entries_) {
    if (!std::visit([](const auto& x) { return ValuesOf(x); }, target).empty())
      names.push_back(name);
  }
  return names;
}

Words OptionList::AsWords(Words words) const {
  for (const auto& [name, target] : entries_) {
    for (const std::string& value : std::visit([](const auto& x) { return ValuesOf(x); }, target)) {
      words.push_back("--" + name);
      if (!value.empty()) words.push_back(value);
    }
  }
  return words;
}

Words SplitAll(const Words& repeated) {
  Words items;
  for (const std::string& text : repeated)
    std::ranges::move(Split(text, ','), std::back_inserter(items));
  return items;
}

}  // namespace difftest::harness
