#include "ir/mlir/onnx_ops.h"

#include <bit>
#include <cmath>
#include <ranges>

#include "ir/format.h"
#include "ir/mlir/printer.h"
#include "ir/mlir/types.h"
#include "ir/onnx/node.h"
#include "ir/onnx/schema.h"
#include "ir/onnx/types.h"

namespace difftest::mlir {
namespace {

using onnx::Argument;

constexpr std::string_view kAttributePrefix = "torch.onnx.";

// `3 : si64`, `1.0 : f32`, `"text"`, or a list of those.
Argument ParseAttribute(Scanner& scanner) {
  if (scanner.At("\"")) return scanner.String();
  if (scanner.Try("[")) {
    const Scanner::Nested nested(scanner);
    std::vector<Argument> items;
    std::string joined;
    scanner.List("]", [&] {
      items.push_back(ParseAttribute(scanner));
      if (const auto* text = std::get_if<std::string>(&items.back())) joined += "," + *text;
    });
    return joined.empty() ? onnx::ListOf(items) : joined.substr(1);
  }
  Scanner number = scanner;
  const bool is_bits = scanner.Number().starts_with("0x");
  const bool is_float = scanner.Try(":") && scanner.Word("a type").starts_with('f');
  const Constant value = ParseConstant(number, is_float && !is_bits);
  if (const auto* real = std::get_if<double>(&value)) return double{static_cast<float>(*real)};
  const int64_t whole = std::get<int64_t>(value);
  return is_float ? Argument(double{std::bit_cast<float>(static_cast<uint32_t>(whole))}) : whole;
}

ValueId ImportWeight(BodyBuilder& body, const syntax::Op& op, size_t weight, ValueId id) {
  Op& literal = body.Append(OpKind::kWeight, op);
  literal.results = {id};
  literal.target = weight;
  return id;
}

ValueId ImportTensor(BodyBuilder& body, const syntax::Op& op, size_t offset, ValueId id) {
  const std::optional<size_t> weight = body.program().WeightAt(offset, body.value(id).name);
  if (!weight) throw UnsupportedError(Format("difftest lacks {}", body.value(id).type.text));
  return ImportWeight(body, op, *weight, id);
}

// One whose value is spelled as a number or a list. Says whether it was one.
bool ImportConstant(BodyBuilder& body, const syntax::Op& op, const onnx::Node& node) {
  if (node.type != "Constant" || node.attributes.size() != 1 || op.results.size() != 1)
    return false;
  const Argument value = onnx::AsInput(node.attributes.begin()->second);
  const auto* x = std::get_if<Tensor>(&value);
  if (x == nullptr) return false;
  const ValueId id = body.Define(op.results[0]);
  const Weight weight = {{}, x->dtype(), x->shape(), *x};
  ImportWeight(body, op, body.program().AddWeight(weight, body.value(id).name), id);
  return true;
}

std::string Joined(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
  return text;
}

std::string TextOf(int64_t whole) { return Format("{} : si64", whole); }

std::string TextOf(double real) {
  const auto narrow = static_cast<float>(real);
  return std::isfinite(narrow) ? Format("{:.9e} : f32", narrow)
                               : Format("0x{:08X} : f32", std::bit_cast<uint32_t>(narrow));
}

std::string TextOf(const std::string& text) { return Quote(text); }

template <typename T>
std::string TextOf(const std::vector<T>& list) {
  std::vector<std::string> items;
  for (const T& item : list) items.push_back(TextOf(item));
  return Format("[{}]", Joined(items));
}

class OnnxPrinter {
 public:
  explicit OnnxPrinter(const Program& program)
      : program_(&program), function_(&program.Entry()), nodes_(*function_) {}

  std::string Print() {
    for (const Op& op : function_->body.ops) {
      if (op.kind == OpKind::kOperator) PrintNode(op);
      if (op.kind != OpKind::kWeight) continue;
      literals_[op.results[0]] = program_->weights[op.target].data;
      PrintConstant(NameOf(op.results[0]), literals_[op.results[0]]);
    }
    std::vector<std::string> arguments;
    for (const ValueId id : function_->body.arguments)
      arguments.push_back(NameOf(id) + ": " + Types({id}));
    const std::vector<ValueId>& results = function_->body.results;
    return Format(
        "module {{\n  func.func @main({}) -> ({}) attributes {{torch.onnx_meta.ir_version = 10 : "
        "si64, torch.onnx_meta.opset_version = {} : si64}} {{\n"
        "    %none = torch.constant.none\n{}    return {} : {}\n  }}\n}}\n",
        Joined(arguments), Types(results), onnx::OpsetOf(*function_), lines_, Names(results),
        Types(results));
  }

 private:
  std::string NameOf(ValueId id) const { return "%" + function_->values[id].name; }

  std::string Names(const std::vector<ValueId>& ids) const {
    std::vector<std::string> names;
    for (const ValueId id : ids) names.push_back(NameOf(id));
    return Joined(names);
  }

  std::string Types(const std::vector<ValueId>& ids) const {
    std::vector<std::string> types;
    for (const ValueId id : ids) types.push_back(function_->values[id].type.text);
    return Joined(types);
  }

  static std::string LiteralOf(const Tensor& x) { return Literal({{}, x.dtype(), x.shape(), x}); }

  // Gives its type.
  std::string PrintConstant(const std::string& name, const Tensor& x) {
    std::vector<std::string> sizes;
    for (const int64_t size : x.shape()) sizes.push_back(std::to_string(size));
    std::string type = Format("!torch.vtensor<[{}],{}>", Joined(sizes), ElementName(x.dtype()));
    std::erase(type, ' ');
    lines_ += Format("    {} = torch.operator \"onnx.Constant\"() {{{}value = {}}} : () -> {}\n",
                     name, kAttributePrefix, LiteralOf(x), type);
    return type;
  }

  std::string AttributeText(const std::string& name, const Argument& value) const {
    if (const auto* wire = std::get_if<onnx::Wire>(&value))
      return LiteralOf(literals_.at(wire->id));
    if (const auto* whole = std::get_if<int64_t>(&value)) return TextOf(*whole);
    if (const auto* real = std::get_if<double>(&value)) return TextOf(*real);
    if (const auto* ints = std::get_if<std::vector<int64_t>>(&value)) return TextOf(*ints);
    if (const auto* reals = std::get_if<std::vector<double>>(&value)) return TextOf(*reals);
    if (name != "activations") return TextOf(std::get<std::string>(value));
    std::vector<std::string> items;
    for (const auto item : std::get<std::string>(value) | std::views::split(','))
      items.emplace_back(item.begin(), item.end());
    return TextOf(items);
  }

  void PrintNode(const Op& op) {
    const onnx::Node node = nodes_.Of(op);
    std::vector<std::string> names;
    std::vector<std::string> types;
    for (const Argument& input : node.inputs) {
      if (const auto* wire = std::get_if<onnx::Wire>(&input)) {
        names.push_back(NameOf(wire->id));
        types.push_back(wire->type.text);
      } else if (const auto* literal = std::get_if<Tensor>(&input)) {
        names.push_back(Format("%k{}", constants_++));
        types.push_back(PrintConstant(names.back(), *literal));
      } else {
        names.emplace_back("%none");
        types.emplace_back("!torch.none");
      }
    }
    std::vector<std::string> attributes;
    for (const auto& [name, value] : node.attributes)
      attributes.push_back(Format("{}{} = {}", kAttributePrefix, name, AttributeText(name, value)));
    lines_ +=
        Format("    {} = torch.operator \"{}\"({}) {}: ({}) -> ({})\n", Names(op.results), op.name,
               Joined(names), attributes.empty() ? "" : Format("{{{}}} ", Joined(attributes)),
               Joined(types), Types(op.results));
  }

  const Program* program_;
  const Function* function_;
  onnx::Nodes nodes_;
  std::map<ValueId, Tensor> literals_;
  std::string lines_;
  int constants_ = 0;
};

}  // namespace

int OnnxOpsetOf(const BodyBuilder& body, const syntax::Op& function) {
  const auto found = function.attributes.find("torch.onnx_meta.opset_version");
  if (found == function.attributes.end()) return 0;
  return static_cast<int>(std::clamp<int64_t>(body.ScannerAt(found->second).Integer(), 0, 1000));
}

void ImportOnnxOp(BodyBuilder& body, const syntax::Op& op, const std::string& type,
                  Function& function) {
  // IREE's importer drops a node's domain. These two have other inputs in ONNX Runtime's own.
  const bool is_namesake =
      (type == "Attention" || type == "RotaryEmbedding") && onnx::OpsetOf(function) < 23;
  onnx::Node node = {is_namesake ? "com.microsoft." + type : type};
  for (const ValueId id : body.Values(op.operands)) {
    const Type& declared = body.value(id).type;
    node.inputs.push_back(declared.text == "!torch.none" ? Argument() : onnx::Wire{id, declared});
  }
  std::vector<Type> results;
  for (const syntax::Value& value : op.results)
    results.push_back(value.declared().value_or(Type()));
  try {
    onnx::CheckDTypes(node, results, onnx::OpsetOf(function));
  } catch (const InputError& error) {
    body.Fail(op, Format("onnx.{}: {}", type, error.what()));
  }
  for (const auto& [name, offset] : op.attributes) {
    if (!name.starts_with(kAttributePrefix)) continue;
    Scanner scanner = body.ScannerAt(offset);
    const bool is_tensor = scanner.At("#") || scanner.PeekWord().starts_with("dense");
    if (is_tensor && type == "Constant" && op.results.size() == 1) {
      ImportTensor(body, op, offset, body.Define(op.results[0]));
      return;
    }
    Argument& value = node.attributes[name.substr(kAttributePrefix.size())];
    if (is_tensor) {
      const std::string own = Format("value.{}", function.values.size());
      value = onnx::Wire{ImportTensor(body, op, offset, body.NewValue(own, {Type::Kind::kTensor}))};
    } else {
      value = scanner.At("!") ? "a type" : ParseAttribute(scanner);
    }
  }
  if (ImportConstant(body, op, node)) return;
  Op result = onnx::MakeOp(node, onnx::OpsetOf(function),
                           body.program().source().LocationOf(op.offset), function, body.block());
  for (const syntax::Value& value : op.results) {
    result.results.push_back(body.Define(value));
    Type& declared = body.value(result.results.back()).type;
    // An output that the node leaves out is computed all the same.
    if (declared.text == "!torch.none") declared.kind = Type::Kind::kTensor;
    // IREE's importer writes an unknown rank as 0.
    if (declared.shape == Shape{}) declared.shape = std::nullopt;
  }
  body.block().ops.push_back(std::move(result));
}

std::string PrintOnnx(const Program& program) { return OnnxPrinter(program).Print(); }

}  // namespace difftest::mlir
