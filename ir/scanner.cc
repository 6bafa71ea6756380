#include "ir/scanner.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "ir/format.h"
#include "ir/limits.h"

namespace difftest {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

class Characters {
 public:
  constexpr explicit Characters(std::string_view members) {
    for (const char c : members) has_[static_cast<uint8_t>(c)] = true;
  }
  bool operator()(char c) const { return has_[static_cast<uint8_t>(c)]; }

 private:
  std::array<bool, 256> has_ = {};
};

constexpr Characters kInWord("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789$.");
constexpr Characters kOfBrackets("()[]{}<>\"-/");

bool IsWordPart(char c) { return kInWord(c); }

template <typename Predicate>
size_t Span(std::string_view text, const Predicate& belongs) {
  size_t length = 0;
  while (length < text.size() && belongs(text[length])) ++length;
  return length;
}

}  // namespace

Source::Source(std::string path, std::string_view text)
    : path_(std::move(path)), text_(text), line_starts_{0} {
  for (size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos;) {
    line_starts_.push_back(++at);
  }
}

Location Source::LocationOf(size_t offset) const {
  const auto is_in = [&](size_t line) {
    return line + 1 < line_starts_.size() && line_starts_[line] <= offset &&
           offset < line_starts_[line + 1];
  };
  if (!is_in(last_line_)) ++last_line_;
  if (!is_in(last_line_))
    last_line_ = std::ranges::upper_bound(line_starts_, offset) - line_starts_.begin() - 1;
  return {.line = static_cast<int>(last_line_ + 1),
          .column = static_cast<int>(offset - line_starts_[last_line_] + 1)};
}

void Source::Fail(size_t offset, std::string_view cause) const {
  throw InputError(path_, LocationOf(offset), cause);
}

const Type* Source::FindAlias(std::string_view name) const {
  const auto found = aliases_.find(name);
  return found == aliases_.end() ? nullptr : &found->second;
}

const Type* Source::FindSpelled(std::string_view spelling) const {
  const auto found = spelled_types_.find(spelling);
  return found == spelled_types_.end() ? nullptr : found->second;
}

const Type* Source::Keep(std::string_view spelling, Type type) const {
  const Type* kept = &types_.emplace_back(std::move(type));
  if (!spelling.empty()) spelled_types_.emplace(spelling, kept);
  return kept;
}

void Scanner::SkipBlanks() {
  for (;;) {
    offset_ += Span(text_.substr(offset_),
                    [](char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; });
    if (!text_.substr(offset_).starts_with("//")) return;
    offset_ = std::min(text_.find('\n', offset_), text_.size());
  }
}

bool Scanner::AtLineStart() {
  const std::string_view before = text_.substr(0, Position());
  size_t end = before.size();
  while (end > 0 && (before[end - 1] == ' ' || before[end - 1] == '\t')) --end;
  return end == 0 || before[end - 1] == '\n';
}

void Scanner::SkipLine() {
  const std::string_view rest = Rest();
  Take(std::min(rest.find('\n'), rest.size()));
}

void Scanner::Missing(std::string_view punctuation) { Expected(Format("'{}'", punctuation)); }

std::string_view Scanner::PeekWord() {
  return IsLetter(Peek()) ? Rest().substr(0, Span(Rest(), kInWord)) : "";
}

std::string_view Scanner::Word(std::string_view what) {
  const std::string_view word = PeekWord();
  if (word.empty()) Expected(what);
  return Take(word.size());
}

std::string_view Scanner::Name(char sigil) {
  Expect({&sigil, 1});
  const std::string_view name =
      Take(Span(text_.substr(offset_), [](char c) { return IsWordPart(c) || c == '-'; }));
  if (name.empty()) Expected(Format("a name after '{}'", sigil));
  return name;
}

std::string Scanner::Symbol() {
  if (At("@\"")) Take(1);
  if (At("\"")) return String();
  return std::string(At("@") ? Name('@') : Word("a name"));
}

std::string_view Scanner::RawString() {
  const size_t start = Position();
  Expect("\"");
  const std::string_view rest = text_.substr(offset_);
  // Most strings have no escape, and some hold hundreds of megabytes.
  const std::string_view plain = rest.substr(0, rest.find('"'));
  const size_t first = std::min({plain.size(), plain.find('\\'), plain.find('\n')});
  for (size_t i = first; i < rest.size() && rest[i] != '\n'; ++i) {
    if (rest[i] == '"') return Take(i + 1).substr(0, i);
    if (rest[i] == '\\') ++i;
  }
  FailAt(start, "this string is never closed; is the file cut short?");
}

std::string Scanner::String() {
  const size_t start = Position();
  const std::string_view raw = RawString();
  std::string text(raw.substr(0, raw.find('\\')));
  for (size_t i = text.size(); i < raw.size(); ++i) {
    if (raw[i] != '\\') {
      text += raw[i];
    } else if (const char c = raw[++i]; c == '\\' || c == '"') {
      text += c;
    } else if (c == 'n' || c == 't') {
      text += c == 'n' ? '\n' : '\t';
    } else if (i + 1 < raw.size() && HexDigit(c) >= 0 && HexDigit(raw[i + 1]) >= 0) {
      text += static_cast<char>(HexDigit(c) * 16 + HexDigit(raw[++i]));
    } else {
      FailAt(start + i, Format("unknown escape '\\{}'", c));
    }
  }
  return text;
}

std::string_view Scanner::Number() {
  if (!IsDigit(Peek()) && Peek() != '-') Expected("a number");
  return Take(Span(Rest(), [](char c) { return IsWordPart(c) || c == '-' || c == '+'; }));
}

int64_t Scanner::Integer() {
  const std::string_view rest = Rest();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
  if (error == std::errc::result_out_of_range) Fail("this integer is too large for 64 bits");
  if (error != std::errc()) Expected("an integer");
  Take(end - rest.data());
  return value;
}

void Scanner::SkipBrackets() {
  constexpr std::string_view kOpeners = "([{<";
  constexpr std::string_view kClosers = ")]}>";
  const size_t start = Position();
  if (kOpeners.find(Peek()) == std::string_view::npos) Expected("an opening bracket");
  // Locations nest hundreds deep, so this keeps a stack of its own.
  std::string open(1, kClosers[kOpeners.find(Take(1)[0])]);
  while (!open.empty()) {
    offset_ += Span(text_.substr(offset_), [](char c) { return !kOfBrackets(c); });
    if (AtEnd()) FailAt(start, "this bracket is never closed; is the file cut short?");
    const char c = Peek();
    if (c == '"') {
      RawString();
      continue;
    }
    if (Try("->") || Try("<=") || (open.back() != '>' && Try(">"))) continue;
    if (const size_t kind = kOpeners.find(c); kind != std::string_view::npos) {
      open += kClosers[kind];
    } else if (c == open.back()) {
      open.pop_back();
    } else if (kClosers.find(c) != std::string_view::npos) {
      Expected(Format("'{}'", open.back()));
    }
    Take(1);
  }
}

void Scanner::SkipItem() {
  const char c = Peek();
  if (AtEnd()) Expected("more");
  if (c == '"') {
    RawString();
  } else if (c == '(' || c == '[' || c == '{' || c == '<') {
    SkipBrackets();
  } else if (!Try("->")) {
    Take(1);
  }
}

void Scanner::FailAt(size_t offset, std::string_view cause) const { source_->Fail(offset, cause); }

void Scanner::Expected(std::string_view what) {
  if (AtEnd()) {
    const size_t last = text_.find_last_not_of(" \t\r\n");
    FailAt(last + 1, Format("the file ends here, but {} should follow", what));
  }
  const size_t length = std::clamp<size_t>(Rest().find_first_of(" \t\r\n"), 1, 24);
  Fail(Format("expected {}, found '{}'", what, Rest().substr(0, length)));
}

Scanner::Nested::Nested(Scanner& scanner) : scanner_(&scanner) {
  if (scanner.depth_ >= Max(Limit::kNesting))
    scanner.Fail("this is nested too deep: " + DescribeLimit(Limit::kNesting));
  ++scanner.depth_;
}

}  // namespace difftest
