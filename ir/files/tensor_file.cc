#include "ir/files/tensor_file.h"

#include "ir/error.h"
#include "ir/files/file.h"
#include "ir/files/npz.h"
#include "ir/files/safetensors.h"

namespace difftest {

namespace {

namespace fs = std::filesystem;

std::vector<fs::path> NpyFilesIn(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
           folder, fs::directory_options::skip_permission_denied, no_folder)) {
    // macOS leaves a ._x.npy beside each file that it copies.
    if (entry.path().extension() == ".npy" && !entry.path().filename().string().starts_with("._"))
      paths.push_back(entry);
  }
  return paths;
}

TensorFile ReadNpyFolder(const fs::path& folder) {
  TensorFile result;
  for (const fs::path& path : NpyFilesIn(folder)) {
    const FileContents file(path);
    try {
      result.tensors[path.lexically_relative(folder).replace_extension()] = ParseNpy(file.text());
    } catch (const InputError& error) {
      throw InputError(path.string(), error.what());
    }
  }
  if (result.tensors.empty()) throw InputError(folder.string(), "this folder holds no .npy file");
  return result;
}

}  // namespace

bool IsNpyFolder(const std::filesystem::path& path) { return !NpyFilesIn(path).empty(); }

TensorFile ReadTensorFile(const std::filesystem::path& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) return ReadNpyFolder(path);
  const FileContents file(path);
  if (file.text().starts_with("\x93NUMPY"))
    throw InputError(path.string(),
                     "this is one array with no name; give the folder that holds it");
  try {
    if (IsSafetensors(file.text())) return ParseSafetensors(file);
    if (IsZip(file.text())) return {ParseNpz(file.text())};
  } catch (const InputError& error) {
    throw InputError(path.string(), error.what());
  }
  throw InputError(path.string(), "this is neither a safetensors nor an npz file");
}

void WriteSafetensors(const std::filesystem::path& path, const TensorFile& file) {
  const std::string header = SafetensorsHeader(file);
  std::vector<std::string_view> pieces = {header};
  for (const auto* entry : InStorageOrder(file.tensors)) {
    pieces.emplace_back(entry->second.data<char>(), entry->second.bytes().size());
  }
  WriteFile(path, pieces);
}

}  // namespace difftest
