#include "ir/mlir/literals.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/limits.h"
#include "ir/mlir/types.h"

namespace difftest::mlir {
namespace {

template <typename T>
bool ParseNumber(std::string_view text, T& value) {
  if (text.starts_with("0x")) {  // The element's bits.
    uint64_t bits = 0;
    if (!ParseWhole(text.substr(2), bits, 16) || std::bit_width(bits) > 8 * int{sizeof(T)})
      return false;
    if constexpr (std::is_same_v<T, bool>) bits = bits != 0 ? 1 : 0;
    std::memcpy(&value, &bits, sizeof(T));
    return true;
  }
  // Floats go through a double, as they do in MLIR's own parser.
  using Whole = std::conditional_t<std::is_same_v<T, uint64_t>, uint64_t, int64_t>;
  std::conditional_t<std::is_integral_v<T>, Whole, double> wide = 0;
  if (!ParseWhole(text, wide)) return false;
  if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(wide)) {
    // Signless integers may be written in either range.
    constexpr int kBits = 8 * sizeof(T);
    if (wide < -(int64_t{1} << (kBits - 1)) || wide >= (int64_t{1} << kBits)) return false;
  }
  value = static_cast<T>(wide);
  return true;
}

void ParseElement(Scanner& scanner, const Tensor& tensor, int64_t index) {
  if (scanner.TryWord("true")) return tensor.Set(index, 1);
  if (scanner.TryWord("false")) return tensor.Set(index, 0);
  const size_t start = scanner.Position();
  const std::string_view text = scanner.Number();
  const bool valid = VisitDType(
      tensor.dtype(), [&]<typename T> { return ParseNumber(text, tensor.data<T>()[index]); });
  if (!valid) scanner.FailAt(start, Format("'{}' is not a valid {}", text, Name(tensor.dtype())));
}

void ParseNested(Scanner& scanner, const Tensor& tensor, size_t axis, int64_t& index) {
  if (axis == tensor.shape().size()) return ParseElement(scanner, tensor, index++);
  const Scanner::Nested nested(scanner);
  const size_t start = scanner.Position();
  const auto mismatch = [&] {
    scanner.FailAt(start, Format("this list should have {} entries, for a tensor of shape {}",
                                 tensor.shape()[axis], ToString(tensor.shape())));
  };
  int64_t count = 0;
  scanner.Expect("[");
  scanner.List("]", [&] {
    if (++count > tensor.shape()[axis]) mismatch();
    ParseNested(scanner, tensor, axis + 1, index);
  });
  if (count != tensor.shape()[axis]) mismatch();
}

Tensor Splat(const Tensor& element, const Shape& shape) {
  Tensor tensor(element.dtype(), shape);
  VisitDType(tensor.dtype(),
             [&]<typename T> { std::ranges::fill(tensor.elements<T>(), *element.data<T>()); });
  return tensor;
}

std::string ParseHexString(Scanner& scanner) {
  const size_t start = scanner.Position();
  const std::string_view text = scanner.RawString();
  if (!text.starts_with("0x") || text.size() % 2 != 0) {
    scanner.FailAt(start, "expected \"0x\" and an even number of hex digits");
  }
  std::string bytes(text.size() / 2 - 1, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    const int high = HexDigit(text[2 * i + 2]);
    const int low = HexDigit(text[2 * i + 3]);
    if (high < 0 || low < 0) scanner.FailAt(start + 2 * i + 3, "this is not a hex digit");
    bytes[i] = static_cast<char>(high * 16 + low);
  }
  return bytes;
}

[[noreturn]] void WrongLength(Scanner& scanner, size_t start, size_t length, const Weight& weight) {
  scanner.FailAt(start, Format("{} bytes cannot be a tensor of {}", length,
                               Describe(weight.dtype, weight.shape)));
}

// What is left of a literal that was elided and then printed again.
bool IsDeadBeef(const Tensor& element) {
  return std::string_view(element.data<char>(), element.bytes().size()) == "\xDE\xAD\xBE\xEF";
}

Tensor ParseDenseBytes(Scanner& scanner, const Weight& weight) {
  const size_t start = scanner.Position();
  const std::string bytes = ParseHexString(scanner);
  const size_t count = ElementCount(weight.shape);
  if (bytes == "\xDE\xAD\xBE\xEF") return {};
  if (bytes.size() == count * SizeOf(weight.dtype)) {
    return TensorFromBytes(bytes, weight.dtype, weight.shape);
  }
  if (weight.dtype == DType::kBool && bytes.size() == (count + 7) / 8) {  // One bit each.
    Tensor tensor(weight.dtype, weight.shape);
    for (size_t i = 0; i < count; ++i)
      tensor.data<bool>()[i] = ((bytes[i / 8] >> (i % 8)) & 1) != 0;
    return tensor;
  }
  if (bytes.size() != SizeOf(weight.dtype)) WrongLength(scanner, start, bytes.size(), weight);
  return Splat(TensorFromBytes(bytes, weight.dtype, {}), weight.shape);
}

Tensor ParseDense(Scanner& scanner, const Weight& weight) {
  if (scanner.At("\"")) return ParseDenseBytes(scanner, weight);
  if (scanner.At(">") && ElementCount(weight.shape) == 0) return {weight.dtype, weight.shape};
  const bool is_splat = !scanner.At("[");
  Tensor written(weight.dtype, is_splat ? Shape() : weight.shape);
  int64_t index = 0;
  ParseNested(scanner, written, 0, index);
  scanner.Expect(">");
  if (!is_splat) return written;
  return IsDeadBeef(written) ? Tensor() : Splat(written, weight.shape);
}

}  // namespace

Constant ParseConstant(Scanner& scanner, bool as_float) {
  if (scanner.At("\"")) return scanner.String();
  if (scanner.TryWord("true")) return true;
  if (scanner.TryWord("false")) return false;
  const size_t start = scanner.Position();
  const std::string_view text = scanner.Number();
  if (int64_t integer = 0; !as_float && text.find('.') == std::string_view::npos) {
    if (ParseNumber(text, integer)) return integer;
  } else if (double real = 0; ParseNumber(text, real)) {
    return real;
  }
  scanner.FailAt(start, Format("'{}' is not a 64-bit number", text));
}

std::optional<Weight> LiteralReader::Declare(size_t offset) {
  Scanner scanner(*source_, offset);
  const Type type = ParseType(scanner);
  if (!type.shape || std::ranges::count(*type.shape, kDynamic) > 0) {
    scanner.FailAt(offset, Format("a literal needs a static tensor type, not {}", type.text));
  }
  if (!type.dtype) return std::nullopt;
  total_bytes_ += ElementCount(*type.shape) * SizeOf(*type.dtype);
  // The engine and the reference each need room for the weights again.
  if (total_bytes_ > MaxBytes(Limit::kMemory) / 2) {
    scanner.FailAt(offset, Format("the weights up to here take {} MB, over half of the memory: {}",
                                  total_bytes_ >> 20, DescribeLimit(Limit::kMemory)));
  }
  return Weight{.names = {}, .dtype = *type.dtype, .shape = *type.shape};
}

std::optional<Weight> LiteralReader::Read(size_t offset) {
  Scanner scanner(*source_, offset);
  scanner.Try("#");
  const std::string_view kind = scanner.Word("a tensor literal");

  // The type comes after the elements, and says how to read them.
  Scanner type = scanner;
  const bool is_blank = kind == "util.uninitialized";
  if (!is_blank) type.SkipBrackets();
  type.Expect(":");
  std::optional<Weight> weight = Declare(type.Position());
  // Any contents will do for a global that is written before it is read.
  if (weight && is_blank) weight->data = Tensor::Full(weight->dtype, weight->shape, 0);
  if (!weight || is_blank) return weight;

  scanner.Expect("<");
  if (kind == "dense") {
    weight->data = ParseDense(scanner, *weight);
  } else if (kind == "dense_resource") {
    weight->data = ReadResource(scanner, *weight);
  } else if (kind.ends_with(".parameter.named")) {
    const std::string first = scanner.String();
    weight->names = {scanner.Try("::") ? scanner.String() : first};
  } else if (kind != "opaque") {
    scanner.FailAt(offset, Format("'{}' literals are not read", kind));
  }
  return weight;
}

Tensor LiteralReader::ReadResource(Scanner& scanner, const Weight& weight) const {
  constexpr size_t kAlignmentBytes = 4;
  const auto resource = resources_->find(scanner.Symbol());
  if (resource == resources_->end()) return {};
  Scanner blob(*source_, resource->second);
  const std::string bytes = ParseHexString(blob);
  const std::string_view data =
      std::string_view(bytes).substr(std::min(kAlignmentBytes, bytes.size()));
  if (data.size() != ElementCount(weight.shape) * SizeOf(weight.dtype)) {
    WrongLength(blob, resource->second, data.size(), weight);
  }
  return TensorFromBytes(data, weight.dtype, weight.shape);
}

}  // namespace difftest::mlir
