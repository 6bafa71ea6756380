#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"

namespace difftest::onnx {

// The bytes of an .onnx file, with `weights` for the program's. Throws UnsupportedError if the
// function has an op that is not ONNX's, or if ONNX's schemas refuse it.
std::string Write(const Program& program, const Function& function,
                  const std::vector<Tensor>& weights);

struct Located {
  std::string bytes;
  std::filesystem::path folder;  // That its external data is in.
};

// For a runtime that follows no link out of the model's folder. The bytes are as they were unless
// there is one, as in Hugging Face's cache.
Located WithoutLinks(std::string_view bytes, const std::filesystem::path& path);

struct Exposed {
  std::string bytes;
  std::vector<std::string> outputs;  // Its own, and then those of the wanted ones that it has.
};

Exposed WithOutputs(std::string_view bytes, std::set<std::string> wanted);

}  // namespace difftest::onnx
