#include "ir/files/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "ir/error.h"
#include "ir/files/nibbles.h"
#include "ir/format.h"

namespace difftest {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor files are little-endian");

constexpr size_t kLengthBytes = 8;
constexpr const char* kMetadata = "__metadata__";

// In the order of DType.
constexpr std::array<std::string_view, kDTypeCount> kDTypeNames = {
    "BOOL", "U8",   "I8",  "I16", "I32",     "I64",         "U16",     "U32",         "U64",
    "F16",  "BF16", "F32", "F64", "F8_E4M3", "F8_E4M3FNUZ", "F8_E5M2", "F8_E5M2FNUZ", "F8_E8M0"};

Tensor ParseEntry(const nlohmann::json& entry, const FileContents& file, std::string_view data) {
  const std::string dtype_name = entry.at("dtype");
  const bool is_float4 = dtype_name == "F4";
  const auto* found = std::ranges::find(kDTypeNames, is_float4 ? "F8_E4M3" : dtype_name);
  if (found == kDTypeNames.end()) throw InputError("its dtype " + dtype_name + " is unsupported");
  const auto dtype = static_cast<DType>(found - kDTypeNames.begin());
  const Shape shape = entry.at("shape");
  const size_t begin = entry.at("data_offsets").at(0);
  const size_t end = entry.at("data_offsets").at(1);
  const size_t count = ElementCount(shape);
  if (begin > end || end - begin != (is_float4 ? (count + 1) / 2 : count * SizeOf(dtype))) {
    throw InputError(Format("bytes {} to {} do not fit {}", begin, end, Describe(dtype, shape)));
  }
  if (end > data.size()) {
    throw InputError(
        Format("the file is cut short: it has {} bytes of data, not {}", data.size(), end));
  }
  const std::string_view bytes = data.substr(begin, end - begin);
  return is_float4 ? FromNibbles(bytes, dtype, shape) : file.TensorAt(bytes, dtype, shape);
}

}  // namespace

bool IsSafetensors(std::string_view bytes) {
  return bytes.size() > kLengthBytes && bytes[kLengthBytes - 1] == 0 && bytes[kLengthBytes] == '{';
}

TensorFile ParseSafetensors(const FileContents& file) {
  uint64_t length = 0;
  std::memcpy(&length, file.text().data(), kLengthBytes);
  const std::string_view rest = file.text().substr(kLengthBytes);
  if (length > rest.size()) throw InputError("the file is cut short inside its header");
  const auto header = nlohmann::json::parse(rest.substr(0, length), nullptr, false);
  if (!header.is_object()) throw InputError("the safetensors header is not valid JSON");

  TensorFile result;
  for (const auto& [name, entry] : header.items()) {
    try {
      if (name != kMetadata) {
        result.tensors[name] = ParseEntry(entry, file, rest.substr(length));
      } else if (!entry.is_null()) {
        entry.get_to(result.metadata);
      }
    } catch (const nlohmann::json::exception&) {
      throw InputError(Format("the header's entry '{}' is malformed", name));
    } catch (const InputError& error) {
      throw InputError(Format("tensor '{}': {}", name, error.what()));
    }
  }
  return result;
}

std::vector<const NamedTensors::value_type*> InStorageOrder(const NamedTensors& tensors) {
  std::vector<const NamedTensors::value_type*> entries;
  for (const auto& entry : tensors) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater(),
                           [](const auto* entry) { return SizeOf(entry->second.dtype()); });
  return entries;
}

std::string SafetensorsHeader(const TensorFile& file) {
  auto header = nlohmann::json::object();
  if (!file.metadata.empty()) header[kMetadata] = file.metadata;
  size_t offset = 0;
  for (const auto* entry : InStorageOrder(file.tensors)) {
    const auto& [name, tensor] = *entry;
    header[name] = {{"dtype", kDTypeNames.at(static_cast<size_t>(tensor.dtype()))},
                    {"shape", tensor.shape()},
                    {"data_offsets", {offset, offset + tensor.bytes().size()}}};
    offset += tensor.bytes().size();
  }
  std::string text = header.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  text.append(-text.size() % kLengthBytes, ' ');
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(uint64_t{text.size()});
  return std::string(length.begin(), length.end()) + text;
}

std::string SafetensorsBytes(const TensorFile& file) {
  std::string bytes = SafetensorsHeader(file);
  for (const auto* entry : InStorageOrder(file.tensors))
    bytes.append(entry->second.data<char>(), entry->second.bytes().size());
  return bytes;
}

}  // namespace difftest
