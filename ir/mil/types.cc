#include "ir/mil/types.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ir/format.h"

namespace difftest::mil {
namespace {

struct Element {
  std::optional<DType> dtype = {};
  int bits = 0;
};

const std::unordered_map<std::string_view, Element>& Elements() {
  using enum DType;
  static const std::unordered_map<std::string_view, Element> kElements = {
      {"bool", {kBool}},          {"fp16", {kF16}},      {"bf16", {kBF16}},   {"fp32", {kF32}},
      {"fp64", {kF64}},           {"int4", {kI8, 4}},    {"int8", {kI8}},     {"int16", {kI16}},
      {"int32", {kI32}},          {"int64", {kI64}},     {"uint1", {kU8, 1}}, {"uint2", {kU8, 2}},
      {"uint3", {kU8, 3}},        {"uint4", {kU8, 4}},   {"uint6", {kU8, 6}}, {"uint8", {kU8}},
      {"uint16", {kU16}},         {"uint32", {kU32}},    {"uint64", {kU64}},  {"string", {}},
      {"fp8e4m3fn", {kF8E4M3Fn}}, {"fp8e5m2", {kF8E5M2}}};
  return kElements;
}

bool IsContainer(std::string_view word) {
  return word == "tensor" || word == "list" || word == "dict" || word == "tuple" ||
         word == "state" || word == "pixel_buffer" || word == "tensor_buffer";
}

Shape ParseShape(Scanner& scanner) {
  const size_t start = scanner.Position();
  Shape shape;
  scanner.Expect("[");
  scanner.List("]", [&] {
    if (scanner.At("-")) scanner.Fail("a dimension cannot be negative");
    shape.push_back(scanner.Try("?") ? kDynamic : scanner.Integer());
  });
  Shape least = shape;
  std::ranges::replace(least, kDynamic, 1);
  try {
    ElementCount(least);
  } catch (const InputError& error) {
    scanner.FailAt(start, error.what());
  }
  return shape;
}

ParsedType ParseScalar(Scanner& scanner) {
  const size_t start = scanner.Position();
  const std::string_view name = scanner.Word("a type");
  const auto found = Elements().find(name);
  if (found == Elements().end()) scanner.FailAt(start, Format("'{}' is not a type", name));
  if (!found->second.dtype) return {.type = {}, .is_string = name == "string"};
  return {{.kind = Type::Kind::kTensor, .shape = Shape(), .dtype = found->second.dtype},
          found->second.bits};
}

// The rest of `tensor<fp16, [1, ?]>`.
ParsedType ParseTensor(Scanner& scanner) {
  ParsedType parsed = ParseScalar(scanner);
  scanner.Expect(",");
  Shape shape = ParseShape(scanner);
  parsed.is_string &= shape.empty();
  if (parsed.type.is_tensor()) parsed.type.shape = std::move(shape);
  return parsed;
}

// The rest of `pixel_buffer<FMT_32BGRA, shape=[H, W]>`.
ParsedType ParsePixelBuffer(Scanner& scanner) {
  const bool is_bgra = scanner.Word("a pixel format") == "FMT_32BGRA";
  for (const char* token : {",", "shape", "="}) scanner.Expect(token);
  Shape shape = ParseShape(scanner);
  if (!is_bgra || shape.size() != 2) return {};
  shape.push_back(4);
  return {{.kind = Type::Kind::kTensor, .shape = shape, .dtype = DType::kU8}};
}

ParsedType ParseStructure(Scanner& scanner) {
  const std::string_view name = scanner.PeekWord();
  if (!IsContainer(name)) return ParseScalar(scanner);
  scanner.Try(name);
  if (name != "tensor" && name != "state" && name != "pixel_buffer") {
    if (!scanner.At("<")) scanner.Expected("'<'");
    scanner.SkipBrackets();
    return {};
  }
  scanner.Expect("<");
  ParsedType parsed;
  if (name == "tensor") parsed = ParseTensor(scanner);
  if (name == "pixel_buffer") parsed = ParsePixelBuffer(scanner);
  if (name == "state") parsed = ParseType(scanner);
  parsed.type.is_mutable = name == "state";
  scanner.Expect(">");
  return parsed;
}

}  // namespace

ParsedType ParseType(Scanner& scanner) {
  const Scanner::Nested nested(scanner);
  const size_t start = scanner.Position();
  ParsedType parsed = ParseStructure(scanner);
  // Its only spaces come after commas, and as a rule it is written so.
  const std::string_view written = scanner.TextFrom(start);
  bool is_tidy = true;
  for (char before = 0; const char c : written)
    is_tidy &= (std::exchange(before, c) == ',') ? c == ' ' : c > ' ';
  parsed.type.text = is_tidy ? written : "";
  for (const char c : is_tidy ? "" : written) {
    if (c == ',') parsed.type.text += ", ";
    if (c != ',' && c > ' ') parsed.type.text += c;
  }
  return parsed;
}

DType DTypeNamed(std::string_view name) {
  const auto found = Elements().find(name);
  const Element element = found == Elements().end() ? Element() : found->second;
  if (!element.dtype || element.bits > 0)
    throw InputError(Format("'{}' is no dtype that a value can have", name));
  return *element.dtype;
}

bool AtType(Scanner scanner) {
  const std::string_view word = scanner.PeekWord();
  if (word.empty()) return false;
  scanner.Try(word);
  // No word is reserved: a variable may be called `state` or `bool`.
  if (IsContainer(word)) return scanner.At("<");
  return !scanner.PeekWord().empty() || (Elements().contains(word) && scanner.At("("));
}

}  // namespace difftest::mil
