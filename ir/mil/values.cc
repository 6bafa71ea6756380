#include "ir/mil/values.h"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "ir/format.h"

namespace difftest::mil {
namespace {

// Decimal or hex, `inf` or `nan`.
bool ParseFloat(std::string_view text, double& value) {
  const bool is_negative = text.starts_with('-');
  const std::string_view size = text.substr(is_negative ? 1 : 0);
  if (!size.starts_with("0x")) return ParseWhole(text, value);
  const bool is_valid = ParseWhole(size.substr(2), value, std::chars_format::hex);
  value = is_negative ? -value : value;
  return is_valid;
}

template <typename T>
bool ParseElement(std::string_view text, Range range, T& element) {
  if constexpr (std::is_same_v<T, bool>) {
    element = text == "true";
    return element || text == "false";
  } else if constexpr (std::is_integral_v<T>) {
    return ParseWhole(text, element) && ToDouble(element) >= range.lowest &&
           ToDouble(element) <= range.highest;
  } else {
    double wide = 0;
    const bool is_valid = ParseFloat(text, wide);
    element = static_cast<T>(wide);
    return is_valid;
  }
}

void ParseElements(Scanner& scanner, const Weight& weight, size_t axis, int64_t& index) {
  const size_t start = scanner.Position();
  if (axis == weight.shape.size()) {
    const std::string_view text = scanner.PeekWord().empty() ? scanner.Number() : scanner.Word("");
    const bool is_valid = VisitDType(weight.dtype, [&]<typename T> {
      return ParseElement(text, RangeOf(weight.dtype, weight.bits), weight.data.data<T>()[index++]);
    });
    if (!is_valid) scanner.FailAt(start, Format("'{}' is no value of this type", text));
    return;
  }
  const Scanner::Nested nested(scanner);
  const auto mismatch = [&] {
    scanner.FailAt(start, Format("this list should have {} entries, for a tensor of shape {}",
                                 weight.shape[axis], ToString(weight.shape)));
  };
  int64_t count = 0;
  scanner.Expect("[");
  scanner.List("]", [&] {
    if (++count > weight.shape[axis]) mismatch();
    ParseElements(scanner, weight, axis + 1, index);
  });
  if (count != weight.shape[axis] && weight.data.size() > 0) mismatch();
}

// The rest of `BLOBFILE(path = ..., offset = ...)`.
BlobReference ParseBlobReference(Scanner& scanner, size_t start) {
  std::optional<std::string> path;
  std::optional<uint64_t> offset;
  scanner.Expect("(");
  scanner.List(")", [&] {
    const std::string_view field = scanner.Word("path or offset");
    scanner.Expect("=");
    Literal value = ParseLiteral(scanner);
    if (field == "path") path = std::move(value.string);
    if (field == "offset" && value.tensor && value.tensor->dtype == DType::kU64 &&
        value.tensor->data.size() == 1)
      offset = *value.tensor->data.data<uint64_t>();
  });
  if (!path || !offset) scanner.FailAt(start, "BLOBFILE needs a string path and a uint64 offset");
  return {*path, *offset, scanner.source().LocationOf(start)};
}

Weight ParseTensor(Scanner& scanner, DType dtype, const Shape& shape, int bits) {
  Weight weight = {.names = {}, .dtype = dtype, .shape = shape, .bits = bits};
  const size_t start = scanner.Position();
  if (scanner.TryWord("BLOBFILE")) {
    weight.blob = ParseBlobReference(scanner, start);
    return weight;
  }
  // Each element takes a character, so a mistyped size is refused before it is allocated.
  if (std::cmp_greater(ElementCount(shape), scanner.source().text().size() - start))
    scanner.Fail(Format("the file is too short to hold a tensor of shape {}", ToString(shape)));
  weight.data = Tensor(dtype, shape);
  int64_t index = 0;
  ParseElements(scanner, weight, 0, index);
  return weight;
}

Shape ParseInts(Scanner& scanner) {
  Shape ints;
  scanner.Expect("[");
  scanner.List("]", [&] { ints.push_back(scanner.Integer()); });
  return ints;
}

// `{{"key", ...}, ...}`
template <typename Entry>
void ParseDictionary(Scanner& scanner, const Entry& entry) {
  scanner.Expect("{");
  scanner.List("}", [&] {
    scanner.Expect("{");
    const std::string key = scanner.String();
    scanner.Expect(",");
    entry(key);
    scanner.Expect("}");
  });
}

}  // namespace

Literal ParseLiteral(Scanner& scanner) {
  const Scanner::Nested nested(scanner);
  const size_t start = scanner.Position();
  ParsedType parsed = ParseType(scanner);
  Literal literal = {std::move(parsed.type)};
  const Type& type = literal.type;
  if (!scanner.At("(")) scanner.Expected("'('");
  if (parsed.is_string) {
    scanner.Expect("(");
    literal.string = scanner.String();
    scanner.Expect(")");
  } else if (type.dtype && type.shape && std::ranges::count(*type.shape, kDynamic) == 0) {
    scanner.Expect("(");
    literal.tensor = ParseTensor(scanner, *type.dtype, *type.shape, parsed.bits);
    scanner.Expect(")");
  } else {
    scanner.SkipBrackets();
  }
  literal.text = scanner.TextFrom(start);
  return literal;
}

std::map<std::string, SuggestedShapes> ParseFlexibleShapes(Scanner& scanner) {
  std::map<std::string, SuggestedShapes> shapes;
  const auto parse_ranges = [&](const std::string& argument) {
    scanner.Expect("[");
    scanner.List("]", [&] {
      const Shape range = ParseInts(scanner);
      shapes[argument].largest.push_back(range.size() == 2 && range[1] > 0 ? range[1] : kDynamic);
    });
  };
  ParseType(scanner);
  scanner.Expect("(");
  scanner.Expect("(");
  scanner.List(")", [&] {
    scanner.Expect("(");
    const std::string section = scanner.String();
    scanner.Expect(",");
    if (section == "DefaultShapes") {
      ParseDictionary(scanner, [&](const std::string& argument) {
        shapes[argument].usual = ParseInts(scanner);
      });
    } else if (section == "RangeDims") {
      ParseDictionary(scanner, parse_ranges);
    } else {
      scanner.SkipItem();
    }
    scanner.Expect(")");
  });
  scanner.Expect(")");
  return shapes;
}

}  // namespace difftest::mil
