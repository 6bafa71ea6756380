#include "ir/files/spelled_input.h"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#include "ir/files/file.h"
#include "ir/files/tensor_file.h"
#include "ir/format.h"
#include "ir/mlir/types.h"
#include "ir/scanner.h"

namespace difftest {
namespace {

// `i8` and the like have no sign, and take the argument's.
DType DTypeSpelled(const std::string& name, std::optional<DType> wanted) {
  if (wanted && !IsFloat(*wanted) && name == Format("i{}", 8 * SizeOf(*wanted))) return *wanted;
  for (size_t i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (name == Name(dtype) || name == mlir::ElementName(dtype)) return dtype;
  }
  throw InputError(Format("'{}' is no dtype; a tensor is written as in 2x3xf32=0.5", name));
}

template <typename T>
T Parsed(const std::string& word) {
  T value{};
  if (!ParseWhole(word.substr(word.starts_with('+') ? 1 : 0), value))
    throw InputError(Format("'{}' is no number of that dtype", word));
  return value;
}

std::vector<std::string> SplitAtAnyOf(std::string_view text, const char* separators) {
  std::vector<std::string> parts;
  return boost::algorithm::split(parts, text, boost::algorithm::is_any_of(separators));
}

Tensor Elements(const std::string& text, DType dtype, const Shape& shape) {
  std::vector<std::string> words = SplitAtAnyOf(text, "[],\n ");
  std::erase(words, "");
  if (words.empty()) words = {"0"};
  Tensor x(dtype, shape);
  if (words.size() != 1 && std::ssize(words) != x.size())
    throw InputError(
        Format("it has {} numbers, and its shape needs 1 or {}", words.size(), x.size()));
  VisitDType(dtype, [&]<typename T> {
    for (int64_t i = 0; i < x.size(); ++i) {
      const std::string& word = words[i % words.size()];
      if constexpr (std::is_same_v<T, bool>) {
        x.data<T>()[i] = word == "true" || (word != "false" && Parsed<int>(word) != 0);
      } else if constexpr (std::is_integral_v<T>) {
        x.data<T>()[i] = Parsed<T>(word);
      } else {
        x.Set(i, Parsed<double>(word));
      }
    }
  });
  return x;
}

Tensor ReadSpelling(const std::string& text, const Type& type) {
  if (text.starts_with('@')) {
    const TensorFile file = ReadTensors(text.substr(1));
    if (file.tensors.size() != 1)
      throw InputError(
          Format("it holds {} tensors; --inputs takes them by name", file.tensors.size()));
    return file.tensors.begin()->second;
  }
  const size_t equals = text.find('=');
  if (equals == std::string::npos && !type.is_tensor()) {
    const DType whole = type.kind == Type::Kind::kBool ? DType::kBool : DType::kI64;
    return Elements(text, type.kind == Type::Kind::kFloat ? DType::kF64 : whole, {});
  }
  if (equals == std::string::npos && text.find_first_of("./") != std::string::npos)
    throw InputError(Format("a file needs an @ before its name: @{}", text));
  const size_t start = text.starts_with('&') ? 1 : 0;  // IREE's mark of a buffer view.
  const std::string head = text.substr(start, equals - start);
  const size_t times = head.rfind('x');
  const Shape shape = times == std::string::npos ? Shape() : ParseShape(head.substr(0, times));
  const DType dtype = DTypeSpelled(head.substr(times + 1), type.dtype);
  const std::string rest = equals == std::string::npos ? "" : text.substr(equals + 1);
  if (!rest.starts_with('@')) return Elements(rest, dtype, shape);
  const FileContents raw(rest.substr(1));
  if (raw.text().size() != ElementCount(shape) * SizeOf(dtype))
    throw InputError(
        Format("the file's {} bytes do not fit {}", raw.text().size(), Describe(dtype, shape)));
  return TensorFromBytes(raw.text(), dtype, shape);
}

}  // namespace

Shape ParseShape(std::string_view text) {
  Shape shape;
  if (text == "scalar") return shape;
  for (const std::string& part : SplitAtAnyOf(text, "x")) {
    if (!ParseWhole(part, shape.emplace_back()))
      throw InputError(Format("'{}' is not a shape such as 1x3x224x224", text));
  }
  ElementCount(shape);
  return shape;
}

Tensor ReadSpelledInput(const std::string& text, const Type& type) {
  constexpr size_t kMostShown = 60;
  try {
    return ReadSpelling(text, type);
  } catch (const InputError& error) {
    throw InputError(Format("--input {}: {}", text.substr(0, kMostShown), error.what()));
  }
}

}  // namespace difftest
