#include "ir/onnx/types.h"

#include <algorithm>
#include <array>

#include "ir/format.h"

namespace difftest::onnx {
namespace {

using enum DType;

struct Row {
  std::string_view name;
  std::optional<Element> element = {};
};

// By number.
constexpr auto kElements = std::to_array<Row>({{"undefined"},
                                               {"float", Element{kF32}},
                                               {"uint8", Element{kU8}},
                                               {"int8", Element{kI8}},
                                               {"uint16", Element{kU16}},
                                               {"int16", Element{kI16}},
                                               {"int32", Element{kI32}},
                                               {"int64", Element{kI64}},
                                               {"string"},
                                               {"bool", Element{kBool}},
                                               {"float16", Element{kF16}},
                                               {"double", Element{kF64}},
                                               {"uint32", Element{kU32}},
                                               {"uint64", Element{kU64}},
                                               {"complex64"},
                                               {"complex128"},
                                               {"bfloat16", Element{kBF16}},
                                               {"float8e4m3fn", Element{kF8E4M3Fn}},
                                               {"float8e4m3fnuz", Element{kF8E4M3Fnuz}},
                                               {"float8e5m2", Element{kF8E5M2}},
                                               {"float8e5m2fnuz", Element{kF8E5M2Fnuz}},
                                               {"uint4", Element{kU8, 4}},
                                               {"int4", Element{kI8, 4}},
                                               {"float4e2m1", Element{kF8E4M3Fn, 4}},
                                               {"float8e8m0", Element{kF8E8M0}},
                                               {"uint2"},
                                               {"int2"}});

bool IsKnown(int64_t code) { return code >= 0 && code < std::ssize(kElements); }

}  // namespace

int OpsetOf(const Function& function) {
  return function.opset.starts_with("onnx") ? std::stoi(function.opset.substr(4)) : 0;
}

std::string OpsetName(int opset) { return Format("onnx{}", opset); }

bool HasOnnxOps(const Program& program) {
  return std::ranges::any_of(program.functions,
                             [](const Function& function) { return OpsetOf(function) > 0; });
}

std::optional<Element> FindElement(int64_t code) {
  return IsKnown(code) ? kElements.at(code).element : std::nullopt;
}

Element ElementOf(int64_t code) {
  if (const std::optional<Element> element = FindElement(code)) return *element;
  throw UnsupportedError(Format("difftest lacks the element type {}", ElementName(code)));
}

int64_t CodeOf(DType dtype, int bits) {
  const auto is_it = [&](const Row& row) {
    return row.element && row.element->dtype == dtype && row.element->bits == bits;
  };
  return std::ranges::find_if(kElements, is_it) - kElements.begin();
}

std::string ElementName(int64_t code) {
  return IsKnown(code) ? std::string(kElements.at(code).name) : Format("number {}", code);
}

}  // namespace difftest::onnx
