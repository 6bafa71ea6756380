#include "harness/text.h"

#include <algorithm>

#include "ir/format.h"

namespace difftest::harness {

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::string Join(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text.append(i == 0 ? "" : separator).append(items[i]);
  return text;
}

std::string Abridge(const std::vector<std::string>& items, size_t most) {
  if (items.size() <= most) return items.empty() ? "nothing" : Join(items);
  std::vector<std::string> first = items;
  first.resize(most);
  return Format("{} and {} more", Join(first), items.size() - most);
}

std::string Count(size_t count, std::string_view noun) {
  return Format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string Printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(
      safe, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; }, '?');
  return safe;
}

}  // namespace difftest::harness
