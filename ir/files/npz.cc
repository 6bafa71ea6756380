#include "ir/files/npz.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <string>

#include "ir/error.h"
#include "ir/files/bytes.h"
#include "ir/files/file.h"
#include "ir/format.h"

namespace difftest {
namespace {

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
std::string_view HeaderValue(std::string_view header, std::string_view key, char closer) {
  const size_t colon = header.find(':', header.find(Format("'{}'", key)));
  const size_t begin = header.find_first_not_of(":'( ", colon);
  if (begin == std::string_view::npos) throw InputError(Format("the header has no {}", key));
  return header.substr(begin, header.find(closer, begin) - begin);
}

Shape ParseShape(std::string_view sizes) {
  Shape shape;
  for (size_t at = 0; (at = sizes.find_first_not_of(", L", at)) != std::string_view::npos;) {
    const auto parsed =
        std::from_chars(&sizes[at], std::to_address(sizes.end()), shape.emplace_back());
    if (parsed.ec != std::errc()) throw InputError("the header's shape is malformed");
    at += parsed.ptr - &sizes[at];
  }
  return shape;
}

Tensor FromFortranOrder(const Tensor& stored) {
  Tensor result(stored.dtype(), stored.shape());
  const size_t width = SizeOf(stored.dtype());
  for (int64_t from = 0; from < stored.size(); ++from) {
    int64_t to = 0;
    for (int64_t rest = from; const int64_t size : stored.shape()) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::memcpy(&result.bytes()[to * width], &stored.bytes()[from * width], width);
  }
  return result;
}

std::string Inflate(std::string_view compressed, size_t size) {
  constexpr size_t kBestDeflateRatio = 1032;
  if (size / kBestDeflateRatio > compressed.size()) throw InputError("its size is implausible");
  std::string bytes(size, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(compressed.data());
  stream.avail_in = compressed.size();
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = size;
  const bool whole =
      inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  if (!whole) throw InputError("its compressed data is corrupt");
  return bytes;
}

// `entry` starts at a record of the zip's central directory (PKWARE APPNOTE 4.3.12).
Tensor ParseMember(std::string_view zip, std::string_view entry) {
  constexpr size_t kSeeZip64 = 0xFFFFFFFF;
  const size_t stored_size = Field<uint32_t>(entry, 20);
  const size_t size = Field<uint32_t>(entry, 24);
  const size_t local = Field<uint32_t>(entry, 42);
  if (size == kSeeZip64 || local == kSeeZip64) {
    throw InputError("an npz over 2 GB is unsupported; use safetensors");
  }
  const size_t start =
      local + 30 + Field<uint16_t>(zip, local + 26) + Field<uint16_t>(zip, local + 28);
  const std::string_view stored = Part(zip, start, stored_size);
  const bool deflated = Field<uint16_t>(entry, 10) == Z_DEFLATED;
  const std::string inflated = deflated ? Inflate(stored, size) : "";
  const std::string_view npy = deflated ? inflated : stored;
  if (crc32_z(0, reinterpret_cast<const Bytef*>(npy.data()), npy.size()) !=
      Field<uint32_t>(entry, 16)) {
    throw InputError("its checksum is wrong");
  }
  return ParseNpy(npy);
}

}  // namespace

bool IsZip(std::string_view bytes) { return bytes.starts_with("PK"); }

Tensor ParseNpy(std::string_view bytes) {
  static const std::map<std::string_view, DType> kDTypes = {
      {"b1", DType::kBool}, {"u1", DType::kU8},  {"i1", DType::kI8},  {"i2", DType::kI16},
      {"i4", DType::kI32},  {"i8", DType::kI64}, {"u2", DType::kU16}, {"u4", DType::kU32},
      {"u8", DType::kU64},  {"f2", DType::kF16}, {"f4", DType::kF32}, {"f8", DType::kF64}};
  if (!bytes.starts_with("\x93NUMPY")) throw InputError("it is not a numpy array");
  const bool version_1 = Field<uint8_t>(bytes, 6) == 1;
  const size_t start = version_1 ? 10 : 12;
  const std::string_view header =
      Part(bytes, start, version_1 ? Field<uint16_t>(bytes, 8) : Field<uint32_t>(bytes, 8));

  const std::string_view descr = HeaderValue(header, "descr", '\'');
  const auto dtype = kDTypes.find(descr.substr(1));
  if (dtype == kDTypes.end()) throw InputError(Format("its dtype {} is unsupported", descr));
  const size_t width = SizeOf(dtype->second);
  const Shape shape = ParseShape(HeaderValue(header, "shape", ')'));
  const Tensor tensor = TensorFromBytes(
      Part(bytes, start + header.size(), ElementCount(shape) * width), dtype->second, shape);

  if (descr.starts_with('>')) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      std::ranges::reverse(tensor.bytes().subspan(i * width, width));
    }
  }
  const bool fortran = HeaderValue(header, "fortran_order", ',').starts_with("True");
  return fortran ? FromFortranOrder(tensor) : tensor;
}

TensorFile ParseNpz(std::string_view bytes) {
  const size_t end_record = bytes.rfind("PK\x05\x06");
  size_t offset = Field<uint32_t>(Part(bytes, end_record, 22), 16);
  TensorFile file;
  for (size_t left = Field<uint16_t>(bytes, end_record + 10); left > 0; --left) {
    const std::string_view entry = Part(bytes, offset, 46);
    std::string_view name = Part(bytes, offset + 46, Field<uint16_t>(entry, 28));
    offset += 46 + name.size() + Field<uint16_t>(entry, 30) + Field<uint16_t>(entry, 32);
    if (name.ends_with(".npy")) name.remove_suffix(4);
    try {
      file.tensors.emplace(file.order.emplace_back(name), ParseMember(bytes, entry));
    } catch (const InputError& error) {
      throw InputError(Format("member '{}': {}", name, error.what()));
    }
  }
  return file;
}

}  // namespace difftest
