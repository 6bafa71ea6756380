#include <algorithm>
#include <map>
#include <ranges>

#include "harness/base/text.h"
#include "harness/inputs/given_inputs.h"
#include "ir/files/tensor_file.h"
#include "ir/onnx/test_data.h"

namespace difftest::harness {

std::vector<std::filesystem::path> SamplesIn(const std::filesystem::path& path,
                                             const Function& function) {
  namespace fs = std::filesystem;
  std::map<std::string, std::vector<fs::path>> by_kind;
  std::error_code not_a_folder;
  for (const fs::path& entry : fs::directory_iterator(path, not_a_folder))
    by_kind[onnx::IsTestData(entry) ? "test data" : entry.extension().string()].push_back(entry);
  for (auto& paths : by_kind | std::views::values)
    std::ranges::sort(paths, NaturalLess, &fs::path::native);
  for (const char* kind : {"test data", ".npz"}) {
    if (by_kind.contains(kind)) return by_kind.at(kind);
  }
  // Shards have no name in common.
  if (const auto& files = by_kind[".safetensors"]; files.size() > 1) {
    const TensorFile first = ReadTensorFile(files[0]);
    const TensorFile second = ReadTensorFile(files[1]);
    if (std::ranges::equal(first.tensors | std::views::keys, second.tensors | std::views::keys))
      return files;
  }
  const std::vector<ValueId>& arguments = function.body.arguments;
  const auto is_argument = [&](const fs::path& file) {
    return file.stem() == function.values[arguments[0]].name;
  };
  const std::vector<fs::path>& arrays = by_kind[".npy"];
  return arguments.size() == 1 && std::ranges::none_of(arrays, is_argument)
             ? arrays
             : std::vector<fs::path>();
}

}  // namespace difftest::harness
