#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/error.h"
#include "ir/type.h"

namespace difftest {

// A text with its type aliases, and the way from an offset in it to a message.
class Source {
 public:
  Source(std::string path, std::string_view text);

  const std::string& path() const { return path_; }
  std::string_view text() const { return text_; }
  const std::vector<size_t>& line_starts() const { return line_starts_; }
  // Leaves out all from there on.
  void EndAt(size_t offset) { text_ = text_.substr(0, offset); }
  Location LocationOf(size_t offset) const;
  [[noreturn]] void Fail(size_t offset, std::string_view cause) const;

  // Null if `!name` is no alias.
  const Type* FindAlias(std::string_view name) const;
  void DefineAlias(std::string_view name, Type type) {
    aliases_[std::string(name)] = std::move(type);
    spelled_types_.clear();
  }

  // A model spells the same few types thousands of times. These keep each as long as the source
  // lives, by its spelling, which is a part of the text or else empty.
  const Type* FindSpelled(std::string_view spelling) const;
  const Type* Keep(std::string_view spelling, Type type) const;

 private:
  std::map<std::string, Type, std::less<>> aliases_;
  std::string path_;
  std::string_view text_;
  std::vector<size_t> line_starts_;
  mutable size_t last_line_ = 0;  // That LocationOf() found. The next is seldom far.
  mutable std::deque<Type> types_;
  mutable std::unordered_map<std::string_view, const Type*> spelled_types_;
};

// Reads MLIR's tokens, which serve MIL too. Every call skips white space and comments first. It
// works by character, since what a token is depends on where it stands: `0x3xf32` is no hex number.
class Scanner {
 public:
  explicit Scanner(const Source& source, size_t offset = 0)
      : source_(&source), text_(source.text()), offset_(offset) {}

  const Source& source() const { return *source_; }

  // Where the next token starts.
  size_t Position() {
    if (offset_ < text_.size() && text_[offset_] == ' ') ++offset_;
    if (offset_ < text_.size() && (text_[offset_] <= ' ' || text_[offset_] == '/')) SkipBlanks();
    return offset_;
  }
  // All from there on.
  std::string_view Rest() { return text_.substr(Position()); }
  // Consumes that many characters of it.
  std::string_view Take(size_t length) {
    const std::string_view taken = text_.substr(offset_, length);
    offset_ += taken.size();
    return taken;
  }
  // All that was read since `start`.
  std::string_view TextFrom(size_t start) const { return text_.substr(start, offset_ - start); }
  bool AtEnd() { return Position() == text_.size(); }
  // The next character, or 0 at the end.
  char Peek() { return AtEnd() ? '\0' : text_[offset_]; }
  // Whether a line break lies between the last token and the next.
  bool AtLineStart();
  void SkipLine();

  // These are inlined, so that the compiler sees the few characters that they look for.
  [[gnu::always_inline]] bool At(std::string_view punctuation) {
    return Position() + punctuation.size() <= text_.size() &&
           std::memcmp(text_.data() + offset_, punctuation.data(), punctuation.size()) == 0;
  }
  [[gnu::always_inline]] bool Try(std::string_view punctuation) {
    if (punctuation.empty() || !At(punctuation)) return false;
    offset_ += punctuation.size();
    return true;
  }
  [[gnu::always_inline]] void Expect(std::string_view punctuation) {
    if (!Try(punctuation)) Missing(punctuation);
  }

  // A bare identifier such as `torch.aten.add`; empty if none stands here.
  std::string_view PeekWord();
  [[gnu::always_inline]] bool TryWord(std::string_view word) {
    return At(word) && PeekWord().size() == word.size() && Try(word);
  }
  std::string_view Word(std::string_view what);

  // What follows the sigil in `%int-1`, `^bb0` or `#loc3`.
  std::string_view Name(char sigil);
  // A string, a symbol (`@f`, `@"f"`) or a word, without its quotes and sigil.
  std::string Symbol();
  std::string String();
  // A string with its escapes left as they are.
  std::string_view RawString();
  // The characters of a number, in any spelling.
  std::string_view Number();
  int64_t Integer();

  // Skips from an opening bracket past its partner.
  void SkipBrackets();
  // Skips a string, a bracketed group, an arrow or else one character.
  void SkipItem();

  // Calls `item` for each element of a comma-separated list, and consumes `closer`.
  template <typename Item>
  [[gnu::always_inline]] void List(std::string_view closer, const Item& item) {
    if (Try(closer)) return;
    item();
    while (Try(",")) item();
    Expect(closer);
  }

  [[noreturn]] void Fail(std::string_view cause) { FailAt(Position(), cause); }
  [[noreturn]] void FailAt(size_t offset, std::string_view cause) const;
  [[noreturn]] void Expected(std::string_view what);

  // Counts one level of recursion while it lives, so that no input can overflow the stack.
  class Nested {
   public:
    explicit Nested(Scanner& scanner);
    ~Nested() { --scanner_->depth_; }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;

   private:
    Scanner* scanner_;
  };

 private:
  void SkipBlanks();
  [[noreturn]] void Missing(std::string_view punctuation);

  const Source* source_;
  std::string_view text_;
  size_t offset_;
  int depth_ = 0;
};

// For the readers' hot paths, where Format() would take much of the time.
inline std::string Concatenate(std::initializer_list<std::string_view> parts) {
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  std::string text;
  text.reserve(size);
  for (const std::string_view part : parts) text += part;
  return text;
}

// Whether all of the text is a number. `style` is a base or a format of from_chars.
template <typename T, typename... Style>
bool ParseWhole(std::string_view text, T& value, Style... style) {
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), value, style...);
  return error == std::errc() && end == text.data() + text.size();
}

// The value of a hex digit, or -1.
inline int HexDigit(char c) {
  // With no branch, since the digits of weights are random.
  static constexpr auto kValues = [] {
    std::array<int8_t, 256> values = {};
    values.fill(-1);
    for (int8_t i = 0; i < 16; ++i)
      values["0123456789abcdef"[i]] = values["0123456789ABCDEF"[i]] = i;
    return values;
  }();
  return kValues[static_cast<uint8_t>(c)];
}

}  // namespace difftest
