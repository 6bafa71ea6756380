#include "ir/mlir/parser.h"

#include <utility>

#include "ir/mlir/op_parser.h"
#include "ir/mlir/spellings.h"
#include "ir/mlir/types.h"

namespace difftest::mlir {
namespace {

// `%0 = ...` outside any function is part of an object graph, or a log line that quotes an op.
bool OpensStaticValue(Scanner line) {
  if (line.At("% ")) return false;
  while (!line.AtEnd() && !line.At("=") && !line.At("\"") && line.Peek() != '(') {
    line.Try(std::string(1, line.Peek()));
    if (line.AtLineStart()) return false;
  }
  if (!line.Try("=")) return false;
  line.Try("\"");
  const Form form = FormOf(line.PeekWord());
  return form == Form::kObject || form == Form::kPack ||
         (form >= Form::kTypedConstant && form <= Form::kLiteral) || line.At("torch.derefine");
}

// Whether a line opens an op. A title may well start with "module" or look like `torch.export`.
bool OpensOp(Scanner line, bool has_begun) {
  if (line.At("%")) return has_begun && OpensStaticValue(line);
  if (line.At("\"builtin.") || line.At("\"func.func\"") || line.At("\"module\"")) return true;
  const std::string_view word = line.PeekWord();
  const Form form = FormOf(word);
  if (form < Form::kModule || form > Form::kSlotInitializer) return false;
  line.Try(word);
  for (const std::string_view modifier : {"private", "public", "\"private\"", "mutable"})
    line.Try(modifier);
  const bool is_named = line.At("@") && !line.At("@ ");
  if (is_named) line.Symbol();
  if (line.AtEnd()) return has_begun || is_named;  // The file is cut short.
  if (form == Form::kFunction) return is_named && line.At("(");
  return line.At("{") || (is_named && (line.At("=") || line.At(":"))) ||
         (line.TryWord("attributes") && line.At("{"));
}

// `!name = type`; or `#loc3 = loc(...)` and the like, which is skipped but has to be whole.
bool TryAlias(Scanner& scanner, Source& source, syntax::Attributes& aliases) {
  Scanner line = scanner;
  const size_t start = line.Position();
  const bool is_type = line.Try("!");
  if (!(is_type || line.Try("#")) || line.PeekWord().empty() || line.Position() != start + 1)
    return false;
  const std::string_view name = line.Word("a name");
  if (!line.Try("=")) return false;
  if (is_type) {
    line.TryWord("type");
    source.DefineAlias(name, ParseType(line));
  } else {
    aliases[std::string(name)] = line.Position();
    line.SkipItem();
    while (!line.AtEnd() && !line.AtLineStart()) line.SkipItem();
  }
  scanner = line;
  return true;
}

// Whether the text ends in the first letters of a function or of the trailer.
bool IsCutShort(std::string_view rest) {
  return std::string_view("func.func").starts_with(rest) ||
         std::string_view("{-#").starts_with(rest);
}

// The rest of `{-# dialect_resources: { builtin: { key: "0x...", ... } } #-}`.
void ParseTrailer(Scanner& scanner, syntax::Attributes& resources) {
  const auto dictionary = [&](std::string_view closer, const auto& entry) {
    scanner.List(closer, [&] {
      const std::string key = scanner.Symbol();
      scanner.Expect(":");
      entry(key);
    });
  };
  dictionary("#-}", [&](const std::string& section) {
    if (section != "dialect_resources") return scanner.SkipBrackets();
    scanner.Expect("{");
    dictionary("}", [&](const std::string& /*dialect*/) {
      scanner.Expect("{");
      dictionary("}", [&](const std::string& key) {
        resources[key] = scanner.Position();
        scanner.RawString();
      });
    });
  });
}

void Flatten(syntax::Op op, std::vector<syntax::Op>& ops) {
  if (FormOf(op.name) != Form::kModule) return ops.push_back(std::move(op));
  for (syntax::Region& region : op.regions) {
    for (syntax::Op& inner : region.ops) Flatten(std::move(inner), ops);
  }
}

}  // namespace

bool OpensModule(Scanner line) {
  if (line.At("\"builtin.module\"") || line.At("\"module\"")) return true;
  const std::string_view word = line.PeekWord();
  return word.ends_with("module") && FormOf(word) == Form::kModule && OpensOp(line, false);
}

std::string OpenedFunction(Scanner line) {
  const std::string_view word = line.PeekWord();
  if (!word.ends_with("func") || FormOf(word) != Form::kFunction || !OpensOp(line, false))
    return "";
  while (!line.At("@")) line.Take(1);
  return line.Symbol();
}

syntax::File Parse(Source& source, size_t begin) {
  Scanner scanner(source, begin);
  syntax::File file;
  while (!scanner.AtEnd()) {
    if (scanner.Try("{-#")) {
      ParseTrailer(scanner, file.resources);
    } else if (OpensOp(scanner, !file.ops.empty())) {
      Flatten(ParseOp(scanner), file.ops);
    } else if (IsCutShort(source.text().substr(scanner.Position()))) {
      scanner.Fail("the file ends in the middle of this line");
    } else if (!TryAlias(scanner, source, file.aliases)) {
      scanner.SkipLine();
    }
  }
  return file;
}

}  // namespace difftest::mlir
