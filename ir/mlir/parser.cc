#include "ir/mlir/parser.h"

#include <utility>

#include "ir/mlir/op_parser.h"
#include "ir/mlir/spellings.h"

namespace difftest::mlir {
namespace {

// Whether a line opens an op. A title may well start with "module" or look like `torch.export`.
bool OpensOp(Scanner line, bool has_begun) {
  if (line.At("%")) return has_begun && !line.Try("% ");
  if (line.At("\"builtin.") || line.At("\"func.func\"") || line.At("\"module\"")) return true;
  const std::string_view word = line.PeekWord();
  const Form form = FormOf(word);
  if (form == Form::kOperator || form == Form::kForeign) return false;
  line.Try(word);
  if (form == Form::kModule) {
    return line.At("{") || line.At("@") || (line.TryWord("attributes") && line.At("{"));
  }
  if (form == Form::kSlotInitializer) return line.At("{");
  while (line.TryWord("private") || line.TryWord("public") || line.TryWord("mutable")) {
  }
  return line.At("@") || line.At("\"private\"");
}

// `#loc3 = loc(...)` or `#map = affine_map<...>`. It is skipped, but has to be whole.
bool TrySkipAlias(Scanner& scanner) {
  Scanner line = scanner;
  if (!(line.Try("#") || line.Try("!")) || line.PeekWord().empty()) return false;
  line.Word("a name");
  if (!line.Try("=")) return false;
  line.SkipItem();
  while (!line.AtEnd() && !line.AtLineStart()) line.SkipItem();
  scanner = line;
  return true;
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

syntax::File Parse(const Source& source) {
  Scanner scanner(source);
  syntax::File file;
  while (!scanner.AtEnd()) {
    if (scanner.Try("{-#")) {
      ParseTrailer(scanner, file.resources);
    } else if (OpensOp(scanner, !file.ops.empty())) {
      Flatten(ParseOp(scanner), file.ops);
    } else if (!TrySkipAlias(scanner)) {
      scanner.SkipLine();
    }
  }
  return file;
}

}  // namespace difftest::mlir
