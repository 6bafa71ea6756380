#include "ir/files/tensor_file.h"

#include "ir/error.h"
#include "ir/files/file.h"
#include "ir/files/npz.h"
#include "ir/files/safetensors.h"

namespace difftest {

TensorFile ReadTensorFile(const std::filesystem::path& path) {
  const FileContents file(path);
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
