#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace difftest::onnx {

// Takes a word on how far the work has come.
using Progress = std::function<void(std::string_view)>;

// libonnx trusts a model: it divides by attributes, and follows types that are absent. So this
// tries `work` in a copy of the process. If that crashes, the result is its last word of progress.
std::optional<std::string> CrashOf(const std::function<void(const Progress&)>& work);

}  // namespace difftest::onnx
