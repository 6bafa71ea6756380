#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ir/tensor.h"

// A test_data_set_N folder, of input_K.pb and output_K.pb.
namespace difftest::onnx {

bool IsTestData(const std::filesystem::path& folder);

// Its tensors of that kind, "input" or "output", by the names in `ports`. They go by their own
// names if any has one of those, and else by their numbers. One that fits no port keeps its own
// name, or gets its file's. The inputs that have `defaults` go by name only. Throws InputError.
NamedTensors ReadTestData(const std::filesystem::path& folder, std::string_view kind,
                          const std::vector<std::string>& ports,
                          const std::vector<std::string>& defaults = {});

}  // namespace difftest::onnx
