// weight.bin is a 64-byte header, then for each constant a 64-byte record and its data.

#include "ir/mil/blob.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "ir/files/file.h"
#include "ir/format.h"

namespace difftest::mil {
namespace {

namespace fs = std::filesystem;

constexpr size_t kRecordBytes = 64;
constexpr uint32_t kVersion = 2;
constexpr uint32_t kSentinel = 0xDEADBEEF;

struct Header {
  uint32_t count;
  uint32_t version;
};

struct Record {
  uint32_t sentinel;
  uint32_t type;
  uint64_t bytes;
  uint64_t data_offset;
};

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype = {};
  int bits = 0;
};

// By a record's code for it, from 1.
constexpr auto kElementTypes = std::to_array<ElementType>({{"fp16", DType::kF16},
                                                           {"fp32", DType::kF32},
                                                           {"uint8", DType::kU8},
                                                           {"int8", DType::kI8},
                                                           {"bf16", DType::kBF16},
                                                           {"int16", DType::kI16},
                                                           {"uint16", DType::kU16},
                                                           {"int4", DType::kI8, 4},
                                                           {"uint1", DType::kU8, 1},
                                                           {"uint2", DType::kU8, 2},
                                                           {"uint4", DType::kU8, 4},
                                                           {"uint3", DType::kU8, 3},
                                                           {"uint6", DType::kU8, 6},
                                                           {"int32", DType::kI32},
                                                           {"uint32", DType::kU32},
                                                           {"fp8e4m3fn", DType::kF8E4M3Fn},
                                                           {"fp8e5m2", DType::kF8E5M2}});

template <typename T>
T ReadAt(std::string_view file, size_t offset) {
  T value{};
  std::memcpy(&value, file.data() + offset, sizeof(T));
  return value;
}

// The elements are one stream of bits, lowest first.
Tensor Unpack(std::string_view bytes, const Weight& weight) {
  Tensor tensor(weight.dtype, weight.shape);
  const auto byte = [&](size_t i) {
    return i < bytes.size() ? unsigned{static_cast<uint8_t>(bytes[i])} : 0;
  };
  const unsigned sign = weight.dtype == DType::kI8 ? 1U << (weight.bits - 1) : 0;
  for (size_t bit = 0; uint8_t& element : tensor.elements<uint8_t>()) {
    const unsigned code =
        ((byte(bit / 8) | byte(bit / 8 + 1) << 8) >> bit % 8) & ((1U << weight.bits) - 1);
    element = static_cast<uint8_t>((code ^ sign) - sign);
    bit += weight.bits;
  }
  return tensor;
}

Tensor ReadConstant(const FileContents& blob, const Weight& weight, uint64_t offset) {
  const std::string_view file = blob.text();
  const auto require_room = [&](uint64_t start, uint64_t bytes, std::string_view what) {
    if (start > file.size() || bytes > file.size() - start)
      throw InputError(
          Format("the file has only {} bytes, and is cut short before the end of its {}",
                 file.size(), what));
  };
  require_room(std::max(offset, kRecordBytes), kRecordBytes, "record");
  if (const auto header = ReadAt<Header>(file, 0); header.version != kVersion)
    throw InputError(Format("the file's header gives version {}, not {}; is it a weight.bin?",
                            header.version, kVersion));

  const auto record = ReadAt<Record>(file, offset);
  if (record.sentinel != kSentinel)
    throw InputError("no record starts there; the file is corrupt, or another model's");
  if (record.type == 0 || record.type > kElementTypes.size())
    throw InputError(Format("its record has the unknown type code {}", record.type));
  const ElementType& type = kElementTypes.at(record.type - 1);
  const uint64_t count = ElementCount(weight.shape);
  const uint64_t bytes =
      weight.bits > 0 ? (count * weight.bits + 7) / 8 : count * SizeOf(weight.dtype);
  if (type.dtype != weight.dtype || type.bits != weight.bits || record.bytes != bytes) {
    throw InputError(
        Format("its record holds {} bytes of {}, but the model needs {} bytes, for {}{}",
               record.bytes, type.name, bytes, Describe(weight.dtype, weight.shape),
               weight.bits > 0 ? Format(" of {} bits", weight.bits) : ""));
  }
  if (record.data_offset < offset + kRecordBytes)
    throw InputError(
        Format("its record is corrupt: it puts the data at byte {}", record.data_offset));
  require_room(record.data_offset, bytes, "data");
  const std::string_view data = file.substr(record.data_offset, bytes);
  return weight.bits > 0 ? Unpack(data, weight) : blob.TensorAt(data, weight.dtype, weight.shape);
}

// Empty if the model came without its blob.
std::optional<FileContents> Open(std::string_view written, const fs::path& model,
                                 const fs::path& given) {
  constexpr std::string_view kPrefix = "@model_path/";
  const fs::path relative = written.substr(written.starts_with(kPrefix) ? kPrefix.size() : 0);
  std::error_code ignored;  // Reading the file reports whatever matters.
  if (given.empty() && IsStream(model)) return std::nullopt;
  fs::path path = given;
  if (!fs::is_regular_file(given, ignored)) {
    path = FileInside(given.empty() ? model.parent_path() : given, relative, model);
    if (given.empty() && !fs::exists(path, ignored)) return std::nullopt;
    if (!fs::exists(path, ignored) && fs::exists(given / relative.filename(), ignored))
      path = FileInside(given, relative.filename(), model);
  }
  FileContents file(path);
  if (!file.text().starts_with("version https://git-lfs")) return file;
  if (given.empty()) return std::nullopt;
  throw InputError("this is a Git LFS pointer; `git lfs pull` fetches the file");
}

}  // namespace

bool HoldsBlobs(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return fs::is_directory(path, ignored);
  std::string start(sizeof(Header) + 1, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  // One that is damaged still has its name, and does not start as safetensors or npz do.
  return ReadAt<Header>(start, 0).version == kVersion ||
         (path.extension() == ".bin" && start.back() != '{' && !start.starts_with("PK"));
}

void LoadBlobs(Program& program, const fs::path& given) {
  std::map<std::string, std::optional<FileContents>> files;
  for (Weight& weight : program.weights) {
    if (!weight.blob) continue;
    const BlobReference& reference = *weight.blob;
    try {
      if (!files.contains(reference.path))
        files[reference.path] = Open(reference.path, program.path, given);
      if (const std::optional<FileContents>& file = files[reference.path])
        weight.data = ReadConstant(*file, weight, reference.offset);
    } catch (const InputError& error) {
      throw InputError(
          program.path, reference.location,
          Format("constant '{}' at offset {} of {}: {}", weight.name(), reference.offset,
                 given.empty() ? reference.path : given.string(), error.what()));
    }
  }
  if (!given.empty() && files.empty())
    throw InputError(given.string(),
                     "it holds no safetensors, npz or npy, and the model has no Core ML blob");
}

}  // namespace difftest::mil
