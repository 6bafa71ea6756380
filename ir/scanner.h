#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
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
  Location LocationOf(size_t offset) const;
  [[noreturn]] void Fail(size_t offset, std::string_view cause) const;

  // Null if `!name` is no alias.
  const Type* FindAlias(std::string_view name) const;
  void DefineAlias(std::string_view name, Type type) {
    aliases_[std::string(name)] = std::move(type);
  }

 private:
  std::map<std::string, Type, std::less<>> aliases_;
  std::string path_;
  std::string_view text_;
  std::vector<size_t> line_starts_;
};

// Reads MLIR's tokens, which serve MIL too. Every call skips white space and comments first. It
// works by character, since what a token is depends on where it stands: `0x3xf32` is no hex number.
class Scanner {
 public:
  explicit Scanner(const Source& source, size_t offset = 0) : source_(&source), offset_(offset) {}

  const Source& source() const { return *source_; }

  // Where the next token starts.
  size_t Position();
  // All that was read since `start`.
  std::string_view TextFrom(size_t start) const {
    return source_->text().substr(start, offset_ - start);
  }
  bool AtEnd() { return Position() == source_->text().size(); }
  // The next character, or 0 at the end.
  char Peek();
  // Whether a line break lies between the last token and the next.
  bool AtLineStart();
  void SkipLine();

  bool At(std::string_view punctuation);
  bool Try(std::string_view punctuation);
  void Expect(std::string_view punctuation);

  // A bare identifier such as `torch.aten.add`; empty if none stands here.
  std::string_view PeekWord();
  bool TryWord(std::string_view word);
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
  void List(std::string_view closer, const Item& item) {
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
  std::string_view Rest() { return source_->text().substr(Position()); }
  std::string_view Take(size_t length);

  const Source* source_;
  size_t offset_;
  int depth_ = 0;
};

// The value of a hex digit, or -1.
int HexDigit(char c);

}  // namespace difftest
