#include "ir/files/irpa.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "ir/error.h"
#include "ir/files/bytes.h"
#include "ir/format.h"
#include "ir/torch_dtypes.h"

namespace difftest {
namespace {

// Offsets in a header. Each range is an offset and a length.
constexpr size_t kMajorVersion = 4;
constexpr size_t kNextHeader = 16;
constexpr size_t kEntryCount = 32;
constexpr size_t kEntries = 40;
constexpr size_t kStrings = 56;
constexpr size_t kStorage = 72;
// And in an entry, which starts with its size.
constexpr size_t kType = 8;
constexpr size_t kName = 20;
constexpr size_t kMetadataEntry = 36;
constexpr size_t kContents = 60;
constexpr size_t kPattern = 68;
constexpr size_t kPatternLength = 84;
constexpr size_t kEntryAlignment = 16;

enum class EntryType : uint8_t { kErased, kSplat, kData };

// The part of `segment` that the range at `offset` of `record` names.
std::string_view RangeIn(std::string_view segment, std::string_view record, size_t offset) {
  const auto length = Field(record, offset + sizeof(uint64_t));
  return length == 0 ? std::string_view() : Part(segment, Field(record, offset), length);
}

struct Typed {
  DType dtype;
  Shape shape;
};

std::optional<Typed> TypeIn(std::string_view metadata) {
  constexpr std::string_view kPrefix = "PYTORCH:";
  if (!metadata.starts_with(kPrefix)) return std::nullopt;
  try {
    const auto json = nlohmann::json::parse(metadata.substr(kPrefix.size()));
    const auto* found = std::ranges::find(kTorchDTypeNames, json.at("dtype").get<std::string>());
    if (found == kTorchDTypeNames.end()) return std::nullopt;
    return Typed{static_cast<DType>(found - kTorchDTypeNames.begin()),
                 json.at("shape").get<Shape>()};
  } catch (const nlohmann::json::exception&) {
    throw InputError("its dtype and shape are malformed");
  }
}

Tensor ReadEntry(const FileContents& file, std::string_view entry, std::string_view storage,
                 const std::optional<Typed>& given) {
  const auto type = Field<uint32_t>(entry, kType);
  if (type > static_cast<uint32_t>(EntryType::kData))
    throw InputError("it lies in another file; join them with iree-convert-parameters");
  const bool is_splat = type == static_cast<uint32_t>(EntryType::kSplat);
  const std::string_view data = is_splat
                                    ? Part(entry, kPattern, Field<uint8_t>(entry, kPatternLength))
                                    : RangeIn(storage, entry, kContents);
  const uint64_t length = is_splat ? Field(entry, kContents) : data.size();
  const auto [dtype, shape] = given.value_or(Typed{DType::kU8, {static_cast<int64_t>(length)}});
  if (length != ElementCount(shape) * SizeOf(dtype) || (data.empty() && length > 0))
    throw InputError(Format("its {} bytes do not fit {}", length, Describe(dtype, shape)));
  if (!is_splat && length > 0) return file.TensorAt(data, dtype, shape);
  Tensor filled(dtype, shape);
  for (size_t i = 0; i < length; ++i) filled.data<char>()[i] = data[i % data.size()];
  return filled;
}

}  // namespace

TensorFile ParseParameterArchive(const FileContents& file) {
  TensorFile result;
  // Archives may be chained, and each counts its offsets from its own header.
  for (std::string_view archive = file.text();;
       archive.remove_prefix(Field(archive, kNextHeader))) {
    if (!IsParameterArchive(archive) || Field<uint16_t>(archive, kMajorVersion) != 0)
      throw InputError("this parameter archive is not of version 0");
    std::string_view entries = RangeIn(archive, archive, kEntries);
    const std::string_view strings = RangeIn(archive, archive, kStrings);
    for (auto left = Field(archive, kEntryCount); left > 0; --left) {
      const std::string_view entry = Part(entries, 0, Field(entries, 0));
      entries.remove_prefix(
          std::min((entry.size() + kEntryAlignment - 1) / kEntryAlignment * kEntryAlignment,
                   entries.size()));
      if (Field<uint32_t>(entry, kType) == static_cast<uint32_t>(EntryType::kErased)) continue;
      const std::string name(RangeIn(strings, entry, kName));
      try {
        const std::optional<Typed> type = TypeIn(RangeIn(strings, entry, kMetadataEntry));
        result.tensors[name] = ReadEntry(file, entry, RangeIn(archive, archive, kStorage), type);
        if (!type) result.untyped.insert(name);
      } catch (const InputError& error) {
        throw InputError(Format("parameter '{}': {}", name, error.what()));
      }
    }
    if (Field(archive, kNextHeader) == 0) return result;
    Part(archive, Field(archive, kNextHeader), 1);
  }
}

}  // namespace difftest
