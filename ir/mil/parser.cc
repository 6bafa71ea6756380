#include "ir/mil/parser.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "ir/format.h"
#include "ir/mil/values.h"

namespace difftest::mil {
namespace {

// Gives constants their place in Program::weights. Those that share a blob record are one weight.
class WeightTable {
 public:
  explicit WeightTable(std::vector<Weight>& weights) : weights_(&weights) {}

  size_t Add(Weight weight, const Type& type, const std::string& function,
             const std::string& name) {
    size_t index = weights_->size();
    if (weight.blob)
      index = by_record_.try_emplace({weight.blob->path, weight.blob->offset, type.text}, index)
                  .first->second;
    if (index == weights_->size()) weights_->push_back(std::move(weight));

    // Functions reuse names, and so may sibling blocks.
    std::string unique = name;
    for (int tries = 0; by_name_.try_emplace(unique, index).first->second != index; ++tries)
      unique = Concatenate({function, "/", name, tries == 0 ? "" : Format("@{}", tries)});
    std::vector<std::string>& names = (*weights_)[index].names;
    if (std::ranges::count(names, unique) == 0) names.push_back(std::move(unique));
    return index;
  }

 private:
  std::vector<Weight>* weights_;
  std::map<std::tuple<std::string, uint64_t, std::string>, size_t> by_record_;
  std::unordered_map<std::string, size_t> by_name_;
};

// `[name = value, ...]`, if it stands here. `parse_value` is given each name.
template <typename ParseValue>
std::string_view ParseAttributes(Scanner& scanner, const ParseValue& parse_value) {
  const size_t start = scanner.Position();
  if (!scanner.Try("[")) return "";
  scanner.List("]", [&] {
    const std::string_view name = scanner.Word("an attribute's name");
    scanner.Expect("=");
    parse_value(name);
  });
  return scanner.TextFrom(start);
}

class FunctionParser {
 public:
  FunctionParser(Scanner& scanner, WeightTable& weights) : scanner_(scanner), weights_(weights) {}

  Function Parse() {
    function_.location = Here();
    if (!scanner_.TryWord("func")) scanner_.Expected("'func'");
    function_.name = scanner_.Word("the function's name");
    function_.is_entry = true;
    scanner_.Expect("<");
    function_.opset = scanner_.Word("an opset, such as ios18");
    scanner_.Expect(">");
    ParseParameters(function_.body);
    function_.attributes = ParseAttributes(scanner_, [&](std::string_view name) {
      if (name != "FlexibleShapeInformation") return static_cast<void>(ParseLiteral(scanner_));
      for (const auto& [argument, shapes] : ParseFlexibleShapes(scanner_)) {
        if (scope_.contains(argument)) function_.suggested_shapes[scope_.at(argument)] = shapes;
      }
    });
    // About as many as there are lines, and moving them all as the vectors grow takes long.
    const std::string_view rest = scanner_.Rest();
    const auto lines = std::ranges::count(rest.substr(0, rest.find("} ->")), '\n');
    function_.body.ops.reserve(lines);
    function_.values.reserve(function_.values.size() + lines);
    scope_.reserve(lines);
    ParseBody(function_.body);
    scanner_.Expect(";");
    return std::move(function_);
  }

 private:
  Location Here() { return scanner_.source().LocationOf(scanner_.Position()); }
  [[noreturn]] void Fail(Location at, std::string_view cause) const {
    throw InputError(scanner_.source().path(), at, cause);
  }

  ValueId AddValue(std::string name, Type type) {
    function_.values.emplace_back(std::move(name), std::move(type));
    return function_.values.size() - 1;
  }

  ValueId ParseDeclaration() {
    Type type = ParseType(scanner_).type;
    return AddValue(std::string(scanner_.Word("a variable's name")), std::move(type));
  }

  void Define(ValueId id, Location at) {
    const std::string& name = function_.values[id].name;
    if (!scope_.emplace(name, id).second) Fail(at, Format("'{}' is defined twice", name));
  }

  ValueId ParseUse() {
    const size_t start = scanner_.Position();
    const std::string name(scanner_.Word("a variable or a value"));
    const auto found = scope_.find(name);
    if (found == scope_.end()) scanner_.FailAt(start, Format("'{}' is not defined", name));
    return found->second;
  }

  void ParseParameters(Block& block) {
    scanner_.Expect("(");
    scanner_.List(")", [&] {
      const Location at = Here();
      Define(block.arguments.emplace_back(ParseDeclaration()), at);
    });
  }

  void ParseBody(Block& block) {
    scanner_.Expect("{");
    while (!scanner_.Try("}")) ParseStatement(block);
    scanner_.Expect("->");
    scanner_.Expect("(");
    scanner_.List(")", [&] { block.results.push_back(ParseUse()); });
  }

  Block ParseInnerBlock() {
    const Scanner::Nested nested(scanner_);
    const ValueId first_own = function_.values.size();
    Block block;
    if (scanner_.At("(")) ParseParameters(block);
    ParseBody(block);
    for (ValueId id = first_own; id < function_.values.size(); ++id)
      scope_.erase(function_.values[id].name);
    return block;
  }

  void ParseStatement(Block& block) {
    Op op = {.name = "", .location = Here()};
    if (AtType(scanner_)) scanner_.List("=", [&] { op.results.push_back(ParseDeclaration()); });
    op.name = Concatenate({"mil.", scanner_.Word("an op")});
    if (scanner_.At("<")) scanner_.SkipBrackets();  // An opset of its own.

    const std::string owner =
        op.results.empty() ? op.name.substr(4) : function_.values[op.results[0]].name;
    const auto add_operand = [&](std::string_view name, const auto& parse) {
      if (op.FindOperand(name)) scanner_.Fail(Format("'{}' is given twice", name));
      constexpr size_t kUsualOperands = 8;
      op.operands.reserve(kUsualOperands);
      op.operand_names.reserve(kUsualOperands);
      op.operands.push_back(parse(Concatenate({owner, ".", name})));
      op.operand_names.emplace_back(name);
    };
    scanner_.Expect("(");
    scanner_.List(")", [&] {
      const std::string_view name = scanner_.Word("an argument's name");
      scanner_.Expect("=");
      add_operand(name, [&](const std::string& label) { return ParseArgument(block, label); });
    });
    std::optional<Literal> value;
    ParseAttributes(scanner_, [&](std::string_view name) {
      // The constexpr ops of ios16 hold their operands here.
      if (op.name.starts_with("mil.constexpr_") && name != "name")
        return add_operand(
            name, [&](const std::string& label) { return ParseInline(block, kAttribute, label); });
      Literal literal = ParseLiteral(scanner_);
      if (name == "val") value = std::move(literal);
    });
    while (scanner_.At("(") || scanner_.At("{")) op.regions.push_back(ParseInnerBlock());
    scanner_.Expect(";");

    if (op.name == kConst) {
      if (!value || op.results.size() != 1) Fail(op.location, "const needs one result and a 'val'");
      MakeConstant(op, std::move(*value));
    }
    if (op.name == "mil.read_state" || op.name == "mil.write_state") MakeStateAccess(op);
    for (const ValueId result : op.results) Define(result, op.location);
    block.ops.push_back(std::move(op));
  }

  ValueId ParseArgument(Block& block, const std::string& label) {
    const auto parse_one = [&](const std::string& name) {
      return AtType(scanner_) ? ParseInline(block, kArgument, name) : ParseUse();
    };
    Op pack = {OpKind::kPack, std::string(kArgument), Here()};
    if (!scanner_.Try("(")) return parse_one(label);
    scanner_.List(")", [&] {
      pack.operands.push_back(parse_one(Format("{}.{}", label, pack.operands.size())));
    });
    pack.results = {AddValue(label, {.kind = Type::Kind::kList, .text = "list"})};
    return block.ops.emplace_back(std::move(pack)).results[0];
  }

  ValueId ParseInline(Block& block, std::string_view op_name, const std::string& label) {
    Op op = {.name = std::string(op_name), .location = Here()};
    Literal literal = ParseLiteral(scanner_);
    op.results = {AddValue(label, literal.type)};
    MakeConstant(op, std::move(literal));
    return block.ops.emplace_back(std::move(op)).results[0];
  }

  void MakeStateAccess(Op& op) const {
    const bool reads = op.name == "mil.read_state";
    if (!reads && op.FindOperand("input") == 0) {
      std::ranges::reverse(op.operands);
      std::ranges::reverse(op.operand_names);
    }
    const std::vector<std::string> names =
        reads ? std::vector<std::string>{"input"} : std::vector<std::string>{"data", "input"};
    if (op.operand_names != names || op.results.size() != (reads ? 1 : 0) ||
        !function_.values[op.operands.back()].type.is_mutable) {
      Fail(op.location, reads ? "read_state needs one result, and a state as its 'input'"
                              : "write_state needs no result, 'data', and a state as its 'input'");
    }
    op.kind = reads ? OpKind::kCopy : OpKind::kOverwrite;
  }

  void MakeConstant(Op& op, Literal literal) {
    const Value& result = function_.values[op.results[0]];
    if (result.type.dtype != literal.type.dtype || result.type.shape != literal.type.shape) {
      Fail(op.location, Format("'{}' is declared as {}, but its value is {}", result.name,
                               result.type.text, literal.type.text));
    }
    if (literal.tensor) {
      op.kind = OpKind::kWeight;
      op.target =
          weights_.Add(std::move(*literal.tensor), literal.type, function_.name, result.name);
    } else {
      // Any value but a string stays an operator, which neither side has.
      op.kind = literal.string ? OpKind::kConstant : OpKind::kOperator;
      op.constant = literal.string ? std::move(*literal.string) : std::string(literal.text);
    }
  }

  Scanner& scanner_;
  WeightTable& weights_;
  Function function_;
  std::unordered_map<std::string, ValueId> scope_;
};

}  // namespace

bool OpensProgram(Scanner line) {
  return line.TryWord("program") && line.Try("(") &&
         (line.AtEnd() || (line.Peek() >= '0' && line.Peek() <= '9'));
}

std::optional<size_t> FindStart(const Source& source, size_t begin) {
  for (Scanner scanner(source, begin); !scanner.AtEnd(); scanner.SkipLine()) {
    if (OpensProgram(scanner)) return scanner.Position();
  }
  return std::nullopt;
}

Program Parse(const Source& source, size_t start) {
  Scanner scanner(source, start);
  Program program = {source.path(), ""};
  scanner.Expect("program");
  scanner.Expect("(");
  program.header = Format("program({})", scanner.Number());
  scanner.Expect(")");
  const std::string_view attributes =
      ParseAttributes(scanner, [&](std::string_view /*name*/) { ParseLiteral(scanner); });
  if (!attributes.empty()) program.header += Concatenate({"\n", attributes});

  WeightTable weights(program.weights);
  std::set<std::string> names;
  scanner.Expect("{");
  while (program.functions.empty() || !scanner.Try("}")) {
    const Function& function =
        program.functions.emplace_back(FunctionParser(scanner, weights).Parse());
    if (!names.insert(function.name).second) {
      throw InputError(source.path(), function.location,
                       Format("function '{}' is defined twice", function.name));
    }
  }
  AssignKeys(program);
  return program;
}

}  // namespace difftest::mil
