#include "harness/base/toml.h"

#include <algorithm>

#include <nlohmann/json.hpp>
#include "harness/base/json.h"
#include "harness/base/text.h"
#include "ir/error.h"
#include "ir/files/file.h"

namespace difftest::harness {
namespace {

Location LocationOf(const toml::source_region& region) {
  return {std::max(static_cast<int>(region.begin.line), 1),
          std::max(static_cast<int>(region.begin.column), 1)};
}

}  // namespace

TomlTable TomlTable::Read(const std::filesystem::path& path) {
  return Parse(FileContents::OfText(path).text(), path);
}

TomlTable TomlTable::Parse(std::string_view text, const std::string& path) {
  try {
    return {path, std::make_shared<toml::table>(toml::parse(text))};
  } catch (const toml::parse_error& error) {
    throw InputError(path, LocationOf(error.source()), error.description());
  }
}

void TomlTable::Fail(std::string_view key, std::string_view cause) const {
  const toml::node* node = table_->get(key);
  throw InputError(path_, LocationOf((node != nullptr ? *node : *table_).source()),
                   Format("'{}' {}", key, cause));
}

void TomlTable::AllowOnly(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : *table_) {
    if (std::ranges::count(keys, key.str()) == 0) {
      const std::string suggestion = Suggestion(key.str(), keys);
      Fail(key.str(),
           "is no setting here" + (suggestion.empty() ? "; there is: " + Join(keys) : suggestion));
    }
  }
}

template <typename T>
std::optional<T> TomlTable::Get(std::string_view key, std::string_view what) const {
  const toml::node* node = table_->get(key);
  if (node == nullptr) return std::nullopt;
  const std::optional<T> value =
      std::is_same_v<T, double> ? node->value<T>() : node->value_exact<T>();
  if (!value) Fail(key, Format("must be {}", what));
  return value;
}

TomlTable TomlTable::Table(std::string_view key) const {
  if (!table_->contains(key)) return {path_, std::make_shared<toml::table>()};
  const toml::table* inner = table_->get(key)->as_table();
  if (inner == nullptr) Fail(key, "must be a table");
  return {path_, {table_, inner}};
}

std::vector<TomlTable> TomlTable::Tables(std::string_view key) const {
  if (!table_->contains(key)) return {};
  const toml::array* items = table_->get(key)->as_array();
  if (items == nullptr || (!items->empty() && !items->is_array_of_tables()))
    Fail(key, Format("must be a list of tables, each under [[{}]]", key));
  std::vector<TomlTable> tables;
  for (const toml::node& item : *items) tables.push_back({path_, {table_, item.as_table()}});
  return tables;
}

std::string TomlTable::Place() const {
  return Format("{}:{}", path_, LocationOf(table_->source()).line);
}

void TomlTable::RequireFormat(int64_t newest) const {
  const std::optional<int64_t> format = Whole("format", 1, 1'000'000'000);
  if (!format) Fail("format", Format("is missing; it is {} for this difftest", newest));
  if (format > newest) Fail("format", "is that of a newer difftest");
}

std::string TomlTable::RequiredText(std::string_view key) const {
  const std::string text = Text(key).value_or("");
  if (text.find_first_not_of(" \t\r\n") == std::string::npos)
    Fail(key, Has(key) ? "must not be empty" : "is missing");
  return text;
}

std::optional<int64_t> TomlTable::Whole(std::string_view key, int64_t least, int64_t most) const {
  const std::optional<int64_t> value = Get<int64_t>(key, "a whole number");
  if (value && (*value < least || *value > most))
    Fail(key, Format("must be from {} to {}", least, most));
  return value;
}

std::optional<std::string> TomlTable::Text(std::string_view key) const {
  return Get<std::string>(key, "a string");
}

std::optional<bool> TomlTable::Flag(std::string_view key) const {
  return Get<bool>(key, "true or false");
}

std::optional<double> TomlTable::Number(std::string_view key, double least, double most) const {
  const std::optional<double> value = Get<double>(key, "a number");
  const bool in_range = !value || (*value >= least && *value <= most);
  if (!in_range) Fail(key, Format("must be from {} to {}", least, most));
  return value;
}

std::vector<std::string> TomlTable::Texts(std::string_view key) const {
  if (!table_->contains(key)) return {};
  const toml::array* items = table_->get(key)->as_array();
  if (items == nullptr || (!items->empty() && !items->is_homogeneous<std::string>()))
    Fail(key, "must be a list of strings");
  std::vector<std::string> texts;
  for (const toml::node& item : *items) texts.push_back(item.value_or(std::string()));
  return texts;
}

std::vector<std::vector<double>> TomlTable::NumberLists(std::string_view key) const {
  if (!table_->contains(key)) return {};
  const auto as_list = [&](const toml::node& node) -> const toml::array& {
    if (!node.is_array()) Fail(key, "must be a list of lists of numbers");
    return *node.as_array();
  };
  std::vector<std::vector<double>> lists;
  for (const toml::node& list : as_list(*table_->get(key))) {
    lists.emplace_back();
    for (const toml::node& item : as_list(list)) {
      if (!item.is_number()) Fail(key, "must be a list of lists of numbers");
      lists.back().push_back(item.value_or(0.0));
    }
  }
  return lists;
}

std::optional<size_t> TomlTable::Choice(std::string_view key,
                                        const std::vector<std::string>& choices) const {
  const std::optional<std::string> text = Text(key);
  if (!text) return std::nullopt;
  const auto found = std::ranges::find(choices, *text);
  if (found == choices.end())
    Fail(key, Format("must be one of {}, not '{}'", Join(choices), *text));
  return found - choices.begin();
}

// JSON's strings are TOML's, but for one control character.
std::string Quoted(std::string_view text) { return Join(Split(Compact(text), '\x7F'), "\\u007F"); }

}  // namespace difftest::harness
