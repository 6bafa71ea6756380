#include "ir/mlir/op_parser.h"

#include <boost/container/small_vector.hpp>
#include <span>
#include <utility>

#include "ir/format.h"
#include "ir/mlir/spellings.h"
#include "ir/mlir/types.h"

namespace difftest::mlir {
namespace {

constexpr int64_t kMaxResults = 1 << 16;
constexpr size_t kUsualOperands = 4;

using TypeList = boost::container::small_vector<const Type*, 8>;

class OpParser {
 public:
  explicit OpParser(Scanner& scanner) : in_(scanner) {}

  syntax::Op Parse() {
    const Scanner::Nested nested(in_);
    if (in_.At("%")) Results();
    op_.offset = in_.Position();
    if (in_.At("\"")) {
      op_.name = in_.String();
      Generic();
    } else {
      op_.name = in_.Word("an op or '}'");
      Custom();
    }
    if (in_.PeekWord() == "loc") op_.location = in_.Position();
    SkipLocation();
    return std::move(op_);
  }

 private:
  void Generic() {
    OperandsIn("(", ")");
    if (in_.Try("<")) {
      AttributeDictionary(op_.attributes);
      in_.Expect(">");
    }
    if (in_.Try("(")) in_.List(")", [&] { op_.regions.push_back(Region()); });
    if (in_.At("{")) AttributeDictionary(op_.attributes);
    Signature();

    // The generic form keeps in lists what the custom one writes beside each value.
    if (FormOf(op_.name) == Form::kFunction && op_.regions.size() == 1) {
      ForEachListed("arg_attrs", op_.regions[0].arguments,
                    [](Scanner& item, syntax::Value& argument) {
                      OpParser(item).AttributeDictionary(argument.attributes);
                    });
      if (op_.regions[0].ops.empty()) op_.regions.clear();
    }
    ForEachListed("slotSymNames", op_.operands, [](Scanner& item, syntax::Value& first) {
      first.attributes["name"] = item.Position();
      item.Symbol();
    });
  }

  template <typename Read>
  void ForEachListed(const std::string& attribute, std::span<syntax::Value> values,
                     const Read& read) {
    if (!op_.attributes.contains(attribute)) return;
    Scanner list(in_.source(), op_.attributes.at(attribute));
    list.Expect("[");
    for (syntax::Value& value : values) {
      read(list, value);
      list.Try(",");
    }
  }

  void Custom() {
    const Form form = FormOf(op_.name);
    switch (form) {
      case Form::kForeign:
        return SkipForeign();
      case Form::kModule:
      case Form::kClass:
      case Form::kObject:
      case Form::kSlotInitializer:
        return Container();
      case Form::kFunction:
        return Function();
      case Form::kGlobal:
      case Form::kGlobalSlot:
        return Global();
      case Form::kClassMember:
        return ClassMember();
      case Form::kInitializeSlots:
        return InitializeSlots();
      case Form::kTypedConstant:
      case Form::kBool:
      case Form::kInt:
      case Form::kFloat:
      case Form::kNumber:
      case Form::kString:
      case Form::kLiteral:
        return Constant(form);
      case Form::kIf:
        return If();
      case Form::kLoop:
        return Loop();
      case Form::kCalculate:
        return Calculate();
      default:
        return Regular(form);
    }
  }

  // Most custom forms differ only in the punctuation around their operands, and in one name:
  //   %a, %b    "name"(%a)    @f(%a)    %m["name"] = %v    %v overwrites %t    %go, iter(%a)
  void Regular(Form form) {
    if (form != Form::kNone) {  // What follows that one is the next op.
      if (in_.At("\"") || in_.At("@")) Reference();
      if (in_.Try(",") || in_.Try("=") || in_.At("%")) Operand();
    }
    for (bool more = true; more;) {
      if (in_.Try(",")) {
        AfterComma();
      } else if (in_.Try("[")) {
        Reference();
        in_.Expect("]");
      } else if (in_.Try("=") || in_.TryWord("overwrites")) {
        Operand();
      } else if (in_.At("(")) {
        OperandsIn("(", ")");
      } else {
        more = false;
      }
    }
    if (in_.At("{")) AttributeDictionary(op_.attributes);
    const bool typeless = form == Form::kNone || op_.name == "torch.runtime.assert" ||
                          (op_.operands.empty() && op_.results.empty());
    if (in_.At(":") || (!typeless && form != Form::kYield)) Signature();
    if (form == Form::kNamedOperator && in_.At("{")) {  // ONNX's control flow.
      do op_.regions.push_back(Region());
      while (in_.Try(","));
    }
  }

  void AfterComma() {
    if (in_.At("\"") || in_.At("@")) return Reference();
    if (in_.At("[") || in_.TryWord("affine_map")) {
      op_.attributes[in_.At("[") ? "symbols" : "map"] = in_.Position();
      return in_.SkipBrackets();
    }
    if (!in_.TryWord("iter")) return Operand();
    in_.Expect("(");
    if (in_.Try(")")) return;
    do Operand();
    while (in_.Try(","));
    in_.Expect(":");
    Types();
    in_.Expect(")");
  }

  void Container() {
    if (in_.At("@")) Declare();
    if (in_.TryWord("attributes")) AttributeDictionary(op_.attributes);
    op_.regions.push_back(Region());
    if (!op_.results.empty()) Signature();
  }

  void Function() {
    Visibility();
    Declare();
    std::vector<syntax::Value> arguments;
    in_.Expect("(");
    in_.List(")", [&] { arguments.push_back(Argument()); });
    op_.returns.emplace();
    if (in_.Try("->")) {
      if (in_.Try("(")) {
        in_.List(")", [&] { op_.returns->push_back(*Argument().type); });
      } else {
        op_.returns->push_back(ParseType(in_));
      }
    }
    if (in_.TryWord("attributes")) AttributeDictionary(op_.attributes);
    if (in_.At("{") && !in_.At("{-#")) {
      op_.regions.push_back(Region());
      op_.regions.back().arguments = std::move(arguments);
    } else if (in_.AtEnd()) {
      in_.Expected("the function's body");
    }
  }

  void Global() {
    Visibility();
    Declare();
    if (in_.At("{")) AttributeDictionary(op_.attributes);
    if (in_.Try(":")) {
      op_.attributes["type"] = in_.Position();
      ParseType(in_);
    }
    if (in_.Try("=")) {
      op_.attributes["initial_value"] = in_.Position();
      SkipValue();
    }
    if (in_.At("{") && !in_.At("{-#")) op_.regions.push_back(Region());
  }

  void ClassMember() {
    in_.TryWord("private");
    Reference();
    if (in_.Try(",")) {
      op_.attributes["function"] = in_.Position();
      in_.Symbol();
    } else {
      in_.Expect(":");
      ParseType(in_);
    }
  }

  // `[ @a(%0 : T) @b(%1 : T) ]`. Each operand carries its slot's name.
  void InitializeSlots() {
    in_.Expect("[");
    while (!in_.Try("]")) {
      const size_t name = in_.Position();
      in_.Symbol();
      in_.Expect("(");
      op_.operands.push_back(Argument());
      op_.operands.back().attributes["name"] = name;
      in_.Expect(")");
    }
  }

  void Constant(Form form) {
    if (in_.At("{")) AttributeDictionary(op_.attributes);
    const bool parenthesized = form == Form::kLiteral && in_.Try("(");
    op_.attributes["value"] = in_.Position();
    const Type* type = SkipValue();
    if (parenthesized) in_.Expect(")");
    if (in_.At("{")) AttributeDictionary(op_.attributes);
    if (parenthesized) return Signature();
    if (form == Form::kTypedConstant && op_.results.size() == 1) op_.results[0].type = type;
  }

  void If() {
    Operand();
    in_.Expect("->");
    Assign(op_.results, ResultTypes(), "results");
    op_.regions.push_back(Region());
    if (!in_.TryWord("else")) in_.Expected("'else'");
    op_.regions.push_back(Region());
    if (in_.At("{")) AttributeDictionary(op_.attributes);
  }

  void Loop() {
    for (int i = 0; i < 2; ++i) {
      Operand();
      in_.Expect(",");
    }
    if (!in_.TryWord("init")) in_.Expected("'init'");
    OperandsIn("(", ")");
    op_.regions.push_back(Region());
    Signature();
  }

  // The second region works out shapes or dtypes for the compiler, and is never run.
  void Calculate() {
    op_.regions.push_back(Region());
    in_.Word("'shapes' or 'dtypes'");
    in_.SkipBrackets();
    if (!op_.results.empty()) Signature();
  }

  // Unknown syntax. The op is taken to end at the first line that can start another.
  void SkipForeign() {
    const auto ends_here = [&] {
      if (in_.At("}")) return true;
      if (!in_.AtLineStart()) return false;
      const std::string_view word = in_.PeekWord();
      return in_.At("%") || in_.At("\"") || in_.At("^") ||
             word.find('.') != std::string_view::npos || FormOf(word) != Form::kForeign;
    };
    if (op_.name.find('.') == std::string::npos) {
      in_.FailAt(op_.offset, in_.AtEnd() ? "the file ends in the middle of this op"
                                         : Format("expected an op, found '{}'", op_.name));
    }
    while (!ends_here()) in_.SkipItem();
  }

  // `%a, %b:2 =`
  void Results() {
    do {
      const size_t offset = in_.Position();
      const std::string name(in_.Name('%'));
      const int64_t count = in_.Try(":") ? in_.Integer() : 1;
      if (count < 1 || count > kMaxResults) in_.FailAt(offset, "this count of results is absurd");
      for (int64_t i = 0; i < count; ++i) {
        op_.results.push_back({count == 1 ? name : Format("{}#{}", name, i), offset});
      }
    } while (in_.Try(","));
    in_.Expect("=");
  }

  void Operand() {
    const size_t offset = in_.Position();
    if (!in_.At("%")) in_.Expected("an operand");
    std::string name(in_.Name('%'));
    if (!in_.AtLineStart() && in_.Try("#")) name += Format("#{}", in_.Integer());
    if (op_.operands.empty()) op_.operands.reserve(kUsualOperands);
    op_.operands.emplace_back(std::move(name), offset);
  }

  void OperandsIn(std::string_view opener, std::string_view closer) {
    in_.Expect(opener);
    in_.List(closer, [&] { Operand(); });
  }

  // `%a: T {attributes} loc(...)`. Declarations and result lists leave the name out.
  syntax::Value Argument() {
    syntax::Value argument{.name = "", .offset = in_.Position()};
    if (in_.At("%")) {
      argument.name = in_.Name('%');
      in_.Expect(":");
    }
    argument.type = &ParseType(in_);
    if (in_.At("{")) AttributeDictionary(argument.attributes);
    SkipLocation();
    return argument;
  }

  // `^bb0(%a: T):`
  std::vector<syntax::Value> Label() {
    std::vector<syntax::Value> arguments;
    in_.Name('^');
    if (in_.Try("(")) in_.List(")", [&] { arguments.push_back(Argument()); });
    in_.Expect(":");
    return arguments;
  }

  syntax::Region Region() {
    syntax::Region region;
    in_.Expect("{");
    if (in_.At("^")) region.arguments = Label();
    while (!in_.Try("}")) {
      if (in_.At("^")) {
        region.ops.push_back({syntax::kBlockLabel, in_.Position()});
        Label();
      } else {
        region.ops.push_back(ParseOp(in_));
      }
    }
    return region;
  }

  // `: A, B -> R`, `: A, (B) -> (R, S)`, `: A to R`, or one list: the results', if there are any.
  void Signature() {
    in_.Expect(":");
    const TypeList first = in_.At("->") ? TypeList() : Types();
    if (in_.Try("->") || in_.TryWord("to")) {
      // An indirect call gives no type for its callee.
      const bool skip_callee = FormOf(op_.name) == Form::kCallIndirect && !op_.operands.empty() &&
                               first.size() + 1 == op_.operands.size();
      Assign(std::span(op_.operands).subspan(skip_callee ? 1 : 0), first, "operands");
      Assign(op_.results, ResultTypes(), "results");
    } else if (op_.results.empty()) {
      Assign(op_.operands, first, "operands");
    } else if (FormOf(op_.name) == Form::kOperator && !op_.operands.empty()) {
      in_.Expected("'->' and the result's type");
    } else {
      Assign(op_.results, first, "results");
    }
  }

  TypeList Types() {
    TypeList types;
    do {
      if (in_.Try("(")) {
        in_.List(")", [&] { types.push_back(&ParseType(in_)); });
      } else {
        types.push_back(&ParseType(in_));
      }
    } while (in_.Try(","));
    return types;
  }

  TypeList ResultTypes() {
    // The generic form of `func.constant` gives a function type in parentheses.
    if (!in_.At("((")) return Types();
    in_.SkipBrackets();
    return {in_.source().Keep("", {.text = "function"})};
  }

  void Assign(std::span<syntax::Value> values, const TypeList& types, std::string_view what) {
    if (values.size() != types.size()) {
      if (in_.AtEnd()) in_.Expected("more types");
      in_.FailAt(op_.offset, Format("{} has {} {} but {} types for them", op_.name, values.size(),
                                    what, types.size()));
    }
    for (size_t i = 0; i < types.size(); ++i) values[i].type = types[i];
  }

  void AttributeDictionary(syntax::Attributes& attributes) {
    in_.Expect("{");
    in_.List("}", [&] {
      const std::string name = in_.Symbol();
      in_.Try("=");
      attributes[name] = in_.Position();
      while (!in_.At(",") && !in_.At("}")) in_.SkipItem();
    });
  }

  // Skips `1.5`, `"text"`, `@f`, `true` or `dense<...>`, and gives the type that follows, if any.
  const Type* SkipValue() {
    if (in_.At("\"") || in_.At("@")) {
      in_.Symbol();
    } else if (in_.Try("#") || !in_.PeekWord().empty()) {
      in_.Word("a value");
      if (in_.At("<")) in_.SkipBrackets();
    } else {
      in_.Number();
    }
    return in_.Try(":") ? &ParseType(in_) : nullptr;
  }

  void Visibility() {
    if (in_.PeekWord() == "private" || in_.At("\""))
      op_.attributes["sym_visibility"] = in_.Position();
    while (!in_.At("@")) in_.Symbol();
  }

  void Declare() {
    op_.attributes["sym_name"] = in_.Position();
    in_.Symbol();
  }

  void Reference() {
    op_.attributes["name"] = in_.Position();
    in_.Symbol();
  }

  void SkipLocation() {
    if (in_.TryWord("loc")) in_.SkipBrackets();
  }

  Scanner& in_;
  syntax::Op op_;
};

}  // namespace

syntax::Op ParseOp(Scanner& scanner) { return OpParser(scanner).Parse(); }

}  // namespace difftest::mlir
