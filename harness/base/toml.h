#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace difftest::harness {

// A table of a TOML file. Whatever is wrong in it is an InputError with its file and line.
class TomlTable {
 public:
  static TomlTable Read(const std::filesystem::path& path);
  // `path` stands in messages.
  static TomlTable Parse(std::string_view text, const std::string& path);

  // It has to state its `format`, which may be no newer than this.
  void RequireFormat(int64_t newest) const;
  void AllowOnly(const std::vector<std::string>& keys) const;

  // Empty if the key is missing.
  TomlTable Table(std::string_view key) const;
  std::vector<TomlTable> Tables(std::string_view key) const;
  std::optional<std::string> Text(std::string_view key) const;
  std::optional<bool> Flag(std::string_view key) const;
  std::optional<double> Number(std::string_view key, double least, double most) const;
  std::optional<int64_t> Whole(std::string_view key, int64_t least, int64_t most) const;
  std::vector<std::string> Texts(std::string_view key) const;
  std::vector<std::vector<double>> NumberLists(std::string_view key) const;
  // The place of its value among `choices`.
  std::optional<size_t> Choice(std::string_view key, const std::vector<std::string>& choices) const;

  // It has to be there, and not blank.
  std::string RequiredText(std::string_view key) const;

  bool Has(std::string_view key) const { return table_->contains(key); }
  // "gate.toml:12".
  std::string Place() const;

  [[noreturn]] void Fail(std::string_view key, std::string_view cause) const;

 private:
  TomlTable(std::string path, std::shared_ptr<const toml::table> table)
      : path_(std::move(path)), table_(std::move(table)) {}

  template <typename T>
  std::optional<T> Get(std::string_view key, std::string_view what) const;

  std::string path_;
  std::shared_ptr<const toml::table> table_;
};

// As a TOML string.
std::string Quoted(std::string_view text);

}  // namespace difftest::harness
