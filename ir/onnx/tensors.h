#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "ir/onnx/types.h"

// Tensors as ONNX stores them. Each call throws InputError or UnsupportedError.
namespace difftest::onnx {

// Four-bit elements come two to a byte, the first in the low half.
Tensor Unpacked(std::string_view bytes, Element element, const Shape& shape);

// A TensorProto in a .pb file.
Tensor ReadTensorProto(const std::filesystem::path& path);

// Whether it is a folder like test_data_set_0, with input_0.pb, output_0.pb and so on.
bool IsTestData(const std::filesystem::path& folder);
// `kind` is "input" or "output".
std::vector<Tensor> ReadTestData(const std::filesystem::path& folder, std::string_view kind);

}  // namespace difftest::onnx
