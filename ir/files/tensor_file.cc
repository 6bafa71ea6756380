#include "ir/files/tensor_file.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/files/file.h"
#include "ir/files/irpa.h"
#include "ir/files/json_file.h"
#include "ir/files/npz.h"
#include "ir/files/safetensors.h"
#include "ir/format.h"
#include "ir/onnx/tensors.h"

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
  if (result.tensors.empty())
    throw InputError(folder.string(), "this folder holds no .npy file and no safetensors");
  return result;
}

std::vector<fs::path> FilesEndingIn(const fs::path& folder, std::string_view ending) {
  std::vector<fs::path> paths;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, no_folder)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(ending) && !name.starts_with("._")) paths.push_back(entry);
  }
  std::ranges::sort(paths);
  return paths;
}

TensorFile ReadShards(const std::vector<fs::path>& paths) {
  TensorFile all;
  for (const fs::path& path : paths) {
    const FileContents file(path);
    TensorFile shard;
    try {
      if (!IsSafetensors(file.text())) throw InputError("this is not a safetensors file");
      shard = ParseSafetensors(file);
    } catch (const InputError& error) {
      throw InputError(path.string(), error.what());
    }
    all.metadata.merge(shard.metadata);
    all.tensors.merge(shard.tensors);
    if (!shard.tensors.empty()) {
      throw InputError(path.string(),
                       Format("another file beside it has a tensor '{}' too; give just one",
                              shard.tensors.begin()->first));
    }
  }
  return all;
}

// Hugging Face's: {"weight_map": {tensor: file, ...}}
TensorFile ReadIndex(const fs::path& path) {
  const auto index = ParseJsonFile(FileContents::OfText(path).text(), path.string());
  if (!index.is_object() || !index.contains("weight_map") || !index["weight_map"].is_object())
    throw InputError(path.string(), "this is no index of shards: JSON with a 'weight_map'");
  std::set<fs::path> shards;
  for (const auto& [name, file] : index["weight_map"].items()) {
    if (!file.is_string() || file.get<std::string>().find('/') != std::string::npos)
      throw InputError(path.string(), Format("the shard of '{}' is not a file beside it", name));
    try {
      shards.insert(FileInside(path.parent_path(), file.get<std::string>(), path));
    } catch (const InputError& error) {
      throw InputError(path.string(), error.what());
    }
  }
  TensorFile all = ReadShards({shards.begin(), shards.end()});
  for (const auto& [name, file] : index["weight_map"].items()) {
    if (!all.tensors.contains(name))
      throw InputError(path.string(), Format("'{}' is not in {}", name, file.get<std::string>()));
  }
  return all;
}

TensorFile ReadFolder(const fs::path& folder) {
  const std::vector<fs::path> indices = FilesEndingIn(folder, ".safetensors.index.json");
  if (indices.size() == 1) return ReadIndex(indices[0]);
  const std::vector<fs::path> shards = FilesEndingIn(folder, ".safetensors");
  return shards.empty() || !NpyFilesIn(folder).empty() ? ReadNpyFolder(folder) : ReadShards(shards);
}

TensorFile Read(const fs::path& path, bool needs_names) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) return ReadFolder(path);
  if (path.extension() == ".json") return ReadIndex(path);
  if (path.extension() == ".pb" && !needs_names) return {{{"", onnx::ReadTensorProto(path).data}}};
  const FileContents file(path);
  try {
    if (file.text().starts_with("\x93NUMPY")) {
      if (needs_names)
        throw InputError("this is one array with no name; give the folder that holds it");
      return {{{"", ParseNpy(file.text())}}};
    }
    if (IsSafetensors(file.text())) return ParseSafetensors(file);
    if (IsParameterArchive(file.text())) return ParseParameterArchive(file);
    if (IsPyTorchFile(file.text())) {
      throw InputError(
          "this file is PyTorch's own; convert it in Python with "
          "safetensors.torch.save_file(torch.load(FILE), 'new.safetensors')");
    }
    if (IsZip(file.text())) return ParseNpz(file.text());
    throw InputError("this is neither a safetensors nor an npz nor an irpa file");
  } catch (const InputError& error) {
    throw InputError(path.string(), error.what());
  }
}

}  // namespace

bool IsTensorFolder(const std::filesystem::path& path) {
  return !NpyFilesIn(path).empty() || !FilesEndingIn(path, ".safetensors").empty();
}

bool IsPyTorchFile(std::string_view bytes) {
  constexpr size_t kDirectoryBytes = 1 << 20;
  if (bytes.starts_with("\x80\x02\x8A\x0A")) return true;  // A pickle, as before PyTorch 1.6.
  const std::string_view end = bytes.substr(bytes.size() - std::min(bytes.size(), kDirectoryBytes));
  return IsZip(bytes) && (end.find("/data.pkl") != std::string_view::npos ||
                          end.find("/archive_format") != std::string_view::npos);
}

TensorFile ReadTensorFile(const std::filesystem::path& path) { return Read(path, true); }
TensorFile ReadTensors(const std::filesystem::path& path) { return Read(path, false); }

Tensor TypedAs(const TensorFile& file, const std::string& name, DType dtype, const Shape& shape) {
  const Tensor& x = file.tensors.at(name);
  if (!file.untyped.contains(name) || x.bytes().size() != ElementCount(shape) * SizeOf(dtype))
    return x;
  return TensorFromBytes({x.data<char>(), x.bytes().size()}, dtype, shape);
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
