#include "ir/onnx/test_data.h"

#include <algorithm>
#include <map>

#include "ir/format.h"
#include "ir/onnx/tensors.h"
#include "ir/scanner.h"

namespace difftest::onnx {
namespace {

namespace fs = std::filesystem;

// By number. Some may be left out.
std::map<size_t, fs::path> FilesOf(const fs::path& folder, std::string_view kind) {
  std::map<size_t, fs::path> files;
  std::error_code no_folder;
  for (const fs::path& path : fs::directory_iterator(folder, no_folder)) {
    const std::string stem = path.stem();
    if (size_t number = 0; path.extension() == ".pb" && stem.starts_with(Format("{}_", kind)) &&
                           ParseWhole(stem.substr(kind.size() + 1), number))
      files[number] = path;
  }
  return files;
}

}  // namespace

bool IsTestData(const fs::path& folder) {
  return !FilesOf(folder, "input").empty() || !FilesOf(folder, "output").empty();
}

NamedTensors ReadTestData(const fs::path& folder, std::string_view kind,
                          const std::vector<std::string>& ports,
                          const std::vector<std::string>& defaults) {
  const std::map<size_t, fs::path> files = FilesOf(folder, kind);
  std::map<size_t, Weight> tensors;
  bool are_named = false;
  for (const auto& [number, path] : files) {
    tensors[number] = ReadTensorProto(path);
    const std::string& name = tensors[number].name();
    are_named |= std::ranges::count(ports, name) + std::ranges::count(defaults, name) > 0;
  }
  NamedTensors named;
  for (const auto& [number, tensor] : tensors) {
    std::string name = tensor.name();
    if (!are_named || name.empty()) {
      if (number >= ports.size() && !defaults.empty()) {
        throw InputError(files.at(number).string(),
                         "the model has fewer inputs without a default, so it is not clear which "
                         "tensor is which; give them the names of the inputs");
      }
      name = number < ports.size() ? ports[number] : files.at(number).filename().string();
    }
    // A model may give one value as two outputs.
    if (const auto [first, is_new] = named.emplace(name, tensor.data);
        !is_new && first->second != tensor.data) {
      throw InputError(files.at(number).string(),
                       Format("another file beside it stands for '{}' too", name));
    }
  }
  return named;
}

}  // namespace difftest::onnx
