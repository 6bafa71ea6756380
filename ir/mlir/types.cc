#include "ir/mlir/types.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "ir/format.h"

namespace difftest::mlir {
namespace {

using Kind = Type::Kind;

// In the order of DType.
constexpr std::array<std::string_view, kDTypeCount> kElementNames = {
    "i1",  "ui8",  "si8", "si16", "si32",     "si64",       "ui16",   "ui32",       "ui64",
    "f16", "bf16", "f32", "f64",  "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ", "f8E8M0FNU"};

std::optional<DType> FindDType(std::string_view name) {
  // A quantized tensor's elements are its codes.
  if (name == "!torch.qint8") return DType::kI8;
  if (name == "!torch.quint8") return DType::kU8;
  if (name == "!torch.qint32") return DType::kI32;
  for (size_t i = 0; i < kElementNames.size(); ++i) {
    const std::string_view known = kElementNames.at(i);
    const bool signless_form = known.starts_with("si") && name == known.substr(1);
    if (name == known || signless_form) return static_cast<DType>(i);
  }
  return std::nullopt;
}

// `f32`, `!torch.qint8` or `complex<f32>`.
std::string ParseElement(Scanner& scanner) {
  const size_t start = scanner.Position();
  const bool from_dialect = scanner.Try("!");
  std::string word(scanner.Word("an element type"));
  if (word == "numpy.any_dtype") return "unk";
  if (from_dialect) {
    if (scanner.At("<")) scanner.SkipBrackets();
    return "!" + word;
  }
  if (word == "complex" && scanner.Try("<")) {
    const std::string part(scanner.Word("an element type"));
    scanner.Expect(">");
    return "complex<" + part + ">";
  }
  const size_t digits = word.find_first_of("0123456789");
  const std::string family = word.substr(0, digits);
  const bool numeric =
      digits != std::string::npos && (family == "i" || family == "si" || family == "ui" ||
                                      (family == "f" && word.find('E') != std::string::npos));
  if (!FindDType(word) && !numeric && word != "unk" && word != "index") {
    scanner.FailAt(start, Format("'{}' is not an element type", word));
  }
  return word;
}

int64_t ParseDimension(Scanner& scanner) {
  if (scanner.Try("?")) return kDynamic;
  if (scanner.At("-")) scanner.Fail("a dimension cannot be negative");
  return scanner.Integer();
}

Type TensorType(Scanner& scanner, size_t start, std::optional<Shape> shape,
                std::string_view element) {
  if (shape) {
    Shape least = *shape;
    std::ranges::replace(least, kDynamic, 1);
    try {
      ElementCount(least);
    } catch (const InputError& error) {
      scanner.FailAt(start, error.what());
    }
  }
  return {.kind = Kind::kTensor, .shape = std::move(shape), .dtype = FindDType(element)};
}

// The rest of `tensor<2x?xf32>`.
Type ParseBuiltinTensor(Scanner& scanner, size_t start) {
  scanner.Expect("<");
  std::optional<Shape> shape;
  if (!scanner.Try("*x")) {
    shape.emplace();
    while (scanner.At("?") || scanner.At("-") || (scanner.Peek() >= '0' && scanner.Peek() <= '9')) {
      shape->push_back(ParseDimension(scanner));
      scanner.Expect("x");
    }
  }
  const std::string element = ParseElement(scanner);
  if (scanner.At(",")) scanner.Fail("tensors with an encoding, such as sparse ones, are not read");
  scanner.Expect(">");
  std::string sizes = "*x";
  if (shape) sizes = shape->empty() ? "" : ToString(*shape) + "x";
  Type type = TensorType(scanner, start, shape, element);
  type.text = Format("tensor<{}{}>", sizes, element);
  return type;
}

// The rest of `!torch.vtensor<[2,?],f32>` or `!numpy.ndarray<[2,?]:f32>`.
Type ParseTorchTensor(Scanner& scanner, size_t start, bool is_mutable) {
  std::optional<Shape> shape;
  std::string element = "unk";
  if (scanner.Try("<")) {
    if (!scanner.Try("*")) {
      scanner.Expect("[");
      shape.emplace();
      scanner.List("]", [&] { shape->push_back(ParseDimension(scanner)); });
    }
    if (!scanner.Try(":")) scanner.Expect(",");
    element = ParseElement(scanner);
    if (scanner.At(",")) scanner.Fail("sparse tensors are not read");
    scanner.Expect(">");
  }
  Type type = TensorType(scanner, start, shape, element);
  type.is_mutable = is_mutable;
  type.text = is_mutable ? "!torch.tensor" : "!torch.vtensor";
  if (shape || element != "unk") {
    std::string sizes = "*";
    if (shape) sizes = shape->empty() ? "[]" : "[" + ToString(*shape) + "]";
    std::ranges::replace(sizes, 'x', ',');
    type.text += Format("<{},{}>", sizes, element);
  }
  return type;
}

Type Parse(Scanner& scanner, bool is_inner);

// The rest of `!torch.list<int>`, and of tuple, optional, union and dict.
Type ParseContainer(Scanner& scanner, std::string_view name) {
  constexpr std::string_view kPrefix = "!torch.";
  std::string inner;
  scanner.Expect("<");
  scanner.List(">", [&] {
    const std::string text = Parse(scanner, true).text;
    inner +=
        (inner.empty() ? "" : ", ") + text.substr(text.starts_with(kPrefix) ? kPrefix.size() : 0);
  });
  Kind kind = Kind::kOther;
  if (name == "list") kind = Kind::kList;
  if (name == "tuple") kind = Kind::kTuple;
  return {.kind = kind, .text = Format("!torch.{}<{}>", name, inner)};
}

Type ParseTorchType(Scanner& scanner, size_t start, std::string_view name) {
  if (name == "vtensor" || name == "tensor") {
    return ParseTorchTensor(scanner, start, name == "tensor");
  }
  if (name == "nn.Module" && scanner.Try("<")) {
    const std::string_view class_name = scanner.RawString();
    scanner.Expect(">");
    return {.text = Format("!torch.nn.Module<\"{}\">", class_name)};
  }
  if (scanner.At("<")) return ParseContainer(scanner, name);
  static const std::map<std::string_view, Kind> kScalars = {
      {"int", Kind::kInt}, {"float", Kind::kFloat}, {"bool", Kind::kBool}};
  const auto scalar = kScalars.find(name);
  return {.kind = scalar == kScalars.end() ? Kind::kOther : scalar->second,
          .text = Format("!torch.{}", name)};
}

// Inside a torch container, a type may drop its `!torch.`.
Type Parse(Scanner& scanner, bool is_inner) {
  static const std::map<std::string_view, Type> kOlderSpellings = {
      {"i64", {.kind = Kind::kInt, .text = "!torch.int"}},
      {"f64", {.kind = Kind::kFloat, .text = "!torch.float"}},
      {"i1", {.kind = Kind::kBool, .text = "!torch.bool"}},
      {"basicpy.BoolType", {.kind = Kind::kBool, .text = "!torch.bool"}},
      {"basicpy.NoneType", {.text = "!torch.none"}},
      {"basicpy.BytesType", {.text = "!torch.str"}},
      {"basicpy.ListType", {.kind = Kind::kList, .text = "!torch.list<any>"}},
      {"basicpy.TupleType", {.kind = Kind::kTuple, .text = "!torch.tuple<any>"}}};
  const Scanner::Nested nested(scanner);
  const size_t start = scanner.Position();
  if (scanner.At("(")) {
    scanner.SkipBrackets();
    scanner.Expect("->");
    scanner.At("(") ? scanner.SkipBrackets() : static_cast<void>(Parse(scanner, false));
    return {.text = "function"};
  }
  const bool from_dialect = scanner.Try("!");
  const std::string_view name = scanner.Word("a type");
  if (const Type* alias = scanner.source().FindAlias(name); from_dialect && alias != nullptr)
    return *alias;
  if (kOlderSpellings.contains(name)) return kOlderSpellings.at(name);
  if (name.starts_with("torch.")) return ParseTorchType(scanner, start, name.substr(6));
  if (is_inner && !from_dialect) return ParseTorchType(scanner, start, name);
  if (name == "numpy.ndarray") return ParseTorchTensor(scanner, start, true);
  if (name == "tensor") return ParseBuiltinTensor(scanner, start);
  if (scanner.At("<")) scanner.SkipBrackets();
  return {.text = Format("{}{}", from_dialect ? "!" : "", name)};
}

// The text of a type such as `!torch.int` or `!torch.list<int>`, found without reading it. Empty
// for any other form.
std::string_view PlainSpelling(Scanner scanner) {
  const size_t start = scanner.Position();
  const std::string_view rest = scanner.Rest();
  if (!scanner.Try("!torch.")) return {};
  scanner.Take(scanner.PeekWord().size());
  if (const std::string_view name = scanner.TextFrom(start); !scanner.At("<")) return name;
  constexpr size_t kLongest = 200;
  const size_t end = rest.substr(0, kLongest).find('>');
  return rest.substr(0, end == std::string_view::npos ? 0 : end + 1);
}

}  // namespace

const Type& ParseType(Scanner& scanner) {
  const size_t start = scanner.Position();
  const std::string_view spelling = PlainSpelling(scanner);
  if (const Type* known = scanner.source().FindSpelled(spelling)) {
    scanner.Take(spelling.size());
    return *known;
  }
  Type type = Parse(scanner, false);
  const bool is_as_spelled =
      scanner.Position() == Scanner(scanner.source(), start + spelling.size()).Position();
  return *scanner.source().Keep(is_as_spelled ? spelling : "", std::move(type));
}

std::string_view ElementName(DType dtype) { return kElementNames.at(static_cast<size_t>(dtype)); }

std::string BuiltinTensorText(DType dtype, const Shape& shape) {
  return Format("tensor<{}{}>", shape.empty() ? "" : ToString(shape) + "x",
                kElementNames.at(static_cast<size_t>(dtype)));
}

}  // namespace difftest::mlir
