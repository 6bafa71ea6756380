#include "harness/base/text.h"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "ir/format.h"

namespace difftest::harness {

namespace {

std::string ShellWord(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./:,=@+").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  return "'" + Join(Split(text, '\''), "'\\''") + "'";
}

}  // namespace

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

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t k = 0; k <= b.size(); ++k) {
      cost[i][k] = i + k;
      if (i == 0 || k == 0) continue;
      cost[i][k] = std::min({cost[i - 1][k] + 1, cost[i][k - 1] + 1,
                             cost[i - 1][k - 1] + (a[i - 1] == b[k - 1] ? 0 : 1)});
      if (i > 1 && k > 1 && a[i - 1] == b[k - 2] && a[i - 2] == b[k - 1])
        cost[i][k] = std::min(cost[i][k], cost[i - 2][k - 2] + 1);
    }
  }
  return cost.back().back();
}

std::string Suggestion(std::string_view word, const std::vector<std::string>& choices) {
  constexpr size_t kLongestWord = 100;
  const std::string* best = nullptr;
  size_t least = std::max<size_t>(word.size() / 3, 1) + 1;
  for (const std::string& choice : choices) {
    const bool is_its_start = word.size() >= 3 && choice.starts_with(word);
    const size_t distance = is_its_start ? 1 : EditDistance(word.substr(0, kLongestWord), choice);
    if (distance < least) std::tie(best, least) = std::pair(&choice, distance);
  }
  return best == nullptr ? "" : Format("; did you mean '{}'?", *best);
}

bool NaturalLess(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

std::string ShellCommand(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  std::ranges::transform(words, std::back_inserter(quoted), ShellWord);
  return Join(quoted, " ");
}

std::string AsOperand(const std::string& path) {
  return path.starts_with('-') ? "./" + path : path;
}

std::string Printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(
      safe, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; }, '?');
  return safe;
}

}  // namespace difftest::harness
