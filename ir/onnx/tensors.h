#pragma once

#include <filesystem>
#include <string_view>

#include "ir/onnx/types.h"

// Tensors as ONNX stores them. Each call throws InputError or UnsupportedError.
namespace difftest::onnx {

// Four-bit elements come two to a byte, the first in the low half.
Tensor Unpacked(std::string_view bytes, Element element, const Shape& shape);

// A TensorProto in a .pb file, with its name.
Weight ReadTensorProto(const std::filesystem::path& path);

}  // namespace difftest::onnx
