#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/program.h"

// How ONNX's names and numbers stand in a Program.
namespace difftest::onnx {

inline constexpr std::string_view kPrefix = "onnx.";
// The domain of ONNX Runtime's own ops, such as "onnx.com.microsoft.Attention".
inline constexpr std::string_view kMicrosoft = "com.microsoft";
inline bool IsOnnxOp(std::string_view op_name) { return op_name.starts_with(kPrefix); }

// A function of ONNX's ops has "onnx17" or the like as its opset. Any other function gives 0.
int OpsetOf(const Function& function);
std::string OpsetName(int opset);
bool HasOnnxOps(const Program& program);

// Four-bit integers and floats are kept one to a byte.
struct Element {
  DType dtype;
  int bits = 0;
};

// By TensorProto's number. Empty for strings, complex numbers, and integers of 2 bits.
std::optional<Element> FindElement(int64_t code);
// The same, but it throws UnsupportedError.
Element ElementOf(int64_t code);
int64_t CodeOf(DType dtype, int bits = 0);
// "float", "int4" and so on.
std::string ElementName(int64_t code);

}  // namespace difftest::onnx
