#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dtype.h"

// The few changes that a user's model needs before another engine runs it. Each throws InputError
// and UnsupportedError.
namespace difftest::onnx {

struct Located {
  std::string bytes;
  std::filesystem::path folder;  // That its external data is in.
};

// For a runtime that follows no link out of the model's folder. The bytes are as they were unless
// there is one, as in Hugging Face's cache.
Located WithoutLinks(std::string_view bytes, const std::filesystem::path& path);

// A file that can be put anywhere. The bytes are as they were unless it has external data.
std::string WithDataInside(std::string_view bytes, const std::filesystem::path& path);

struct Shown {
  std::string value;
  std::string output;       // That has it.
  bool is_stacked = false;  // Along a new first axis, over the turns of a loop.
};

struct Exposed {
  std::string bytes;
  std::vector<std::string> outputs;  // Its own, and then the new ones.
  std::vector<Shown> shown;
};

// Makes outputs of the wanted values. Those in a loop's loop or a loop's branch are left out. Each
// random node gets a seed if it has none, so that all runs draw the same numbers.
Exposed WithOutputs(std::string_view bytes, const std::map<std::string, DType>& wanted);

}  // namespace difftest::onnx
