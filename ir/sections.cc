#include "ir/sections.h"

#include <algorithm>
#include <set>
#include <vector>

#include "ir/mil/parser.h"
#include "ir/mlir/parser.h"

namespace difftest {
namespace {

// A line that opens a dump, a module or a function.
struct Opener {
  size_t offset;
  std::string_view line;
  std::string function = {};
};

struct Openers {
  std::vector<Opener> dumps;
  std::vector<Opener> models;
};

std::string_view Trimmed(std::string_view text, std::string_view blanks) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// A line may hold hundreds of megabytes, so this looks only at its start.
Openers FindOpeners(const Source& source) {
  constexpr size_t kLongestTitle = 160;
  const std::string_view text = source.text();
  Openers openers;
  for (const size_t start : source.line_starts()) {
    const size_t offset = text.find_first_not_of(" \t", start);
    if (offset == std::string_view::npos || text[offset] == '%' || text[offset] <= ' ') continue;
    std::string_view line = text.substr(offset, kLongestTitle);
    line = line.substr(0, line.find('\n'));
    if (const size_t at = line.find(" IR Dump ");
        at != std::string_view::npos &&
        line.substr(0, at).find_first_of("\"=(") == std::string_view::npos) {
      openers.dumps.push_back({offset, line.substr(at)});
    } else if (!line.starts_with("//")) {
      const Scanner scanner(source, offset);
      if (mil::OpensProgram(scanner) || mlir::OpensModule(scanner)) {
        openers.models.push_back({offset, line});
      } else if (std::string name = mlir::OpenedFunction(scanner); !name.empty()) {
        openers.models.push_back({offset, line, std::move(name)});
      }
    }
  }
  return openers;
}

// Past the closing bracket of the op at that offset, or the end of the text if it has none.
size_t EndOf(const Source& source, size_t offset) {
  Scanner scanner(source, offset);
  size_t end = offset;
  try {
    do {
      scanner.SkipItem();
      end = offset + scanner.TextFrom(offset).size();
    } while (!scanner.AtEnd() && (!scanner.AtLineStart() || scanner.At("{") || scanner.At("[")));
  } catch (const InputError&) {
    return source.text().size();
  }
  return end;
}

// Functions outside any module belong together, until a name comes a second time.
std::vector<Section> ModelSections(const Source& source, const std::vector<Opener>& openers) {
  std::set<std::string> names;
  const auto repeats = [&](const Opener& opener) { return !names.insert(opener.function).second; };
  if (std::ranges::none_of(openers, repeats)) return {};

  std::vector<Section> sections;
  size_t end = 0;
  for (const Opener& opener : openers) {
    if (opener.offset < end) continue;
    const bool is_module = opener.function.empty();
    if (sections.empty() || is_module || names.contains("") || repeats(opener)) {
      // Aliases stand before a module or after it, so each section has all up to its neighbours.
      if (!sections.empty()) sections.back().end = opener.offset;
      const std::string_view title = opener.line.substr(0, opener.line.find(is_module ? '{' : '('));
      sections.push_back(
          {end, source.text().size(),
           Format("line {}: {}", source.LocationOf(opener.offset).line, Trimmed(title, " \t\r"))});
      names = {opener.function};
    }
    end = EndOf(source, opener.offset);
  }
  return sections;
}

std::vector<Section> FindSections(const Source& source) {
  const auto [dumps, models] = FindOpeners(source);
  if (dumps.empty()) return ModelSections(source, models);
  std::vector<Section> sections;
  const auto add = [&](size_t begin, const Opener& opener) {
    if (!sections.empty()) sections.back().end = begin;
    sections.push_back({begin, source.text().size(),
                        Format("line {}: {}", source.LocationOf(opener.offset).line,
                               Trimmed(opener.line, " \t\r/-*{"))});
  };
  if (!models.empty() && models[0].offset < dumps[0].offset) add(0, models[0]);
  for (const Opener& dump : dumps) add(dump.offset, dump);
  return sections;
}

}  // namespace

Section ChooseSection(const Source& source, std::string_view choice) {
  constexpr size_t kMostListed = 400;
  std::vector<Section> sections = FindSections(source);
  if (sections.size() <= 1) {
    const std::string title = sections.empty() ? "the whole file" : sections[0].title;
    sections = {{0, source.text().size(), title}};
  }
  if (choice == "last") return sections.back();
  const bool is_number =
      !choice.empty() && choice.find_first_not_of("0123456789") == std::string_view::npos;
  std::vector<size_t> fitting;
  for (size_t i = 0; i < sections.size(); ++i) {
    if (is_number ? choice == std::to_string(i + 1)
                  : sections[i].title.find(choice) != std::string::npos)
      fitting.push_back(i);
  }
  if (fitting.size() == 1) return sections[fitting[0]];

  std::string text = Format("it holds {} modules or dumps", sections.size());
  if (!choice.empty())
    text = Format("--module {} fits {} of its modules or dumps", choice,
                  fitting.empty() ? "none" : "several");
  text += "; say which with --module NUMBER, a part of its title, or 'last':";
  for (size_t i = 0, listed = 0; i < sections.size(); ++i) {
    if (!fitting.empty() && !std::ranges::binary_search(fitting, i)) continue;
    if (listed++ == kMostListed) {
      text += "\n      and more";
      break;
    }
    text += Format("\n{:4}  {}", i + 1, sections[i].title);
  }
  throw InputError(source.path(), text);
}

}  // namespace difftest
