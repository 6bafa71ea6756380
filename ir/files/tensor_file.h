#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "ir/tensor.h"

namespace difftest {

struct TensorFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata = {};
  std::set<std::string> untyped =
      {};  // These are vectors of u8, since the file gives only their bytes.
  std::vector<std::string> order = {};  // In which they were written, if the format keeps that.
};

// Whether it is a folder with a .npy file somewhere in it, or with safetensors files.
bool IsTensorFolder(const std::filesystem::path& path);

// Whether torch.save, torch.jit.save or torch.export.save wrote it.
bool IsPyTorchFile(std::string_view bytes);

// Reads safetensors, npz or IREE's parameter archive, told apart by content; the shards that an
// index.json lists; or a folder of safetensors files, or of .npy files, each named by its path in
// there. Throws InputError.
TensorFile ReadTensorFile(const std::filesystem::path& path);

// The same, but a lone .npy or .pb file is read too, as one tensor without a name.
TensorFile ReadTensors(const std::filesystem::path& path);

// The tensor of that name. If it has only bytes, and as many as fit, it gets that type.
Tensor TypedAs(const TensorFile& file, const std::string& name, DType dtype, const Shape& shape);

void WriteSafetensors(const std::filesystem::path& path, const TensorFile& file);

}  // namespace difftest
