#include "harness/inputs/names.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "harness/base/text.h"
#include "ir/error.h"
#include "ir/files/file.h"
#include "ir/files/json_file.h"

namespace difftest::harness {
namespace {

using NameMap = std::map<std::string, std::string>;

std::string Trimmed(std::string_view text, std::string_view blanks = " \t\r") {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(blanks) + 1));
}

NameMap ParseObject(std::string_view text, const std::string& path) {
  try {
    return ParseJsonFile(text, path).get<NameMap>();
  } catch (const nlohmann::json::type_error&) {
    throw InputError(path, "each of its values has to be a string: the model's key");
  }
}

// A tab separates names that have spaces or commas in them.
std::vector<std::string> FieldsOf(const std::string& line) {
  std::string text = line;
  for (const char separator : {'\t', '=', ',', ' '}) {
    if (line.find(separator) == std::string::npos) continue;
    std::ranges::replace(text, separator, '\t');
    break;
  }
  std::vector<std::string> fields;
  for (const std::string& field : Split(text, '\t')) fields.push_back(Trimmed(field, " \""));
  std::erase(fields, "");
  return fields;
}

NameMap ReadNames(const std::filesystem::path& path) {
  const FileContents file = FileContents::OfText(path);
  const std::string_view text = file.text();
  if (text.find('\0') != std::string_view::npos)
    throw InputError(path.string(), "this is not text in UTF-8");
  if (Trimmed(text, " \t\r\n").starts_with('{')) return ParseObject(text, path);
  NameMap names;
  for (int number = 0; const std::string& whole :
                       Split(text, text.find('\n') == std::string_view::npos ? '\r' : '\n')) {
    const Location at = {++number, 1};
    const std::string line = Trimmed(whole);
    if (line.empty() || line.starts_with('#')) continue;
    const std::vector<std::string> fields = FieldsOf(line);
    if (fields.size() != 2)
      throw InputError(path.string(), at,
                       "a line needs two names: the file's, and then the model's");
    if (names.try_emplace(fields[0], fields[1]).first->second != fields[1])
      throw InputError(path.string(), at, Format("'{}' is mapped a second time", fields[0]));
  }
  if (names.empty()) throw InputError(path.string(), "it maps no name");
  return names;
}

}  // namespace

NamedTensors Renamed(const NamedTensors& tensors, const std::filesystem::path& map,
                     std::vector<std::string>& warnings, std::string_view owner) {
  const NameMap names = map.empty() ? NameMap() : ReadNames(map);
  NameMap unused = names;
  NameMap sources;
  NamedTensors renamed;
  for (const auto& [name, tensor] : tensors) {
    // One entry serves every frame of a clip.
    const std::string stem = names.contains(name) ? name : name.substr(0, name.rfind('@'));
    std::string key = names.contains(stem) ? names.at(stem) + name.substr(stem.size()) : name;
    key.erase(0, key.starts_with('%') ? 1 : 0);
    unused.erase(stem);
    if (!sources.try_emplace(key, name).second) {
      throw InputError(
          Format("the {}'s '{}' and '{}' would both be '{}'", owner, sources.at(key), name, key));
    }
    renamed[key] = tensor;
  }
  if (const auto missing = unused | std::views::keys; !missing.empty()) {
    warnings.push_back(Format("{}: the {} has no tensor called {}", map.string(), owner,
                              Abridge({missing.begin(), missing.end()})));
  }
  return renamed;
}

std::string NamesFileText(const std::vector<std::pair<std::string, std::string>>& entries) {
  const auto is_plain = [](const std::string& name) {
    return !name.empty() && name == Printable(Trimmed(name)) &&
           name.find_first_of("=\"#{\n") == std::string::npos;
  };
  std::vector<std::string> lines;
  for (const auto& [from, to] : entries) {
    if (!is_plain(from) || !is_plain(to)) {
      const nlohmann::json object = NameMap(entries.begin(), entries.end());
      return object.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
    }
    lines.push_back(Format("{} = {}", from, to));
  }
  return Join(lines, "\n");
}

}  // namespace difftest::harness
