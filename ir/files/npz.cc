#include "ir/files/npz.h"

#include <zip.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <memory>
#include <string>

#include "ir/error.h"
#include "ir/files/bytes.h"
#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/limits.h"

namespace difftest {
namespace {

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
std::string_view HeaderValue(std::string_view header, std::string_view key, char closer) {
  const size_t colon = header.find(':', header.find(Format("'{}'", key)));
  const size_t begin = header.find_first_not_of(":'( ", colon);
  if (begin == std::string_view::npos) throw InputError(Format("the header has no {}", key));
  return header.substr(begin, header.find(closer, begin) - begin);
}

Shape ShapeInHeader(std::string_view sizes) {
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

using Archive = std::unique_ptr<zip_t, decltype([](zip_t* zip) { zip_discard(zip); })>;
using Member = std::unique_ptr<zip_file_t, decltype([](zip_file_t* file) { zip_fclose(file); })>;

Archive Open(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  Archive archive(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive) return archive;
  zip_source_free(source);
  throw InputError("this npz file is cut short or damaged");
}

std::string Contents(zip_t* archive, const zip_stat_t& entry) {
  constexpr size_t kBestDeflateRatio = 1032;
  if (entry.size / kBestDeflateRatio > entry.comp_size) throw InputError("its size is implausible");
  // The tensor is a copy of it.
  if (entry.size > MaxBytes(Limit::kMemory) / 2) {
    throw InputError(Format("it takes {} MB, over half of the memory: {}", entry.size >> 20,
                            DescribeLimit(Limit::kMemory)));
  }
  const Member member(zip_fopen_index(archive, entry.index, 0));
  if (!member) throw InputError(zip_strerror(archive));
  // The checksum is compared on reading past the end.
  std::string bytes(entry.size + 1, '\0');
  size_t size = 0;
  while (const int64_t count = zip_fread(member.get(), &bytes[size], bytes.size() - size)) {
    if (count < 0) throw InputError(Format("it is damaged: {}", zip_file_strerror(member.get())));
    size += count;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace

bool IsZip(std::string_view bytes) { return bytes.starts_with("PK"); }

Tensor ParseNpy(std::string_view bytes) {
  static const std::map<std::string_view, DType> kDTypes = {
      {"b1", DType::kBool},
      {"u1", DType::kU8},
      {"i1", DType::kI8},
      {"i2", DType::kI16},
      {"i4", DType::kI32},
      {"i8", DType::kI64},
      {"u2", DType::kU16},
      {"u4", DType::kU32},
      {"u8", DType::kU64},
      {"f2", DType::kF16},
      {"f4", DType::kF32},
      {"f8", DType::kF64},

      // As ml_dtypes saves them. Its other floats of one byte all look alike, and stay bits.
      {"V2", DType::kBF16},
      {"f1", DType::kF8E5M2},
      {"V1", DType::kU8}};
  if (!bytes.starts_with("\x93NUMPY")) throw InputError("it is not a numpy array");
  const bool version_1 = Field<uint8_t>(bytes, 6) == 1;
  const size_t start = version_1 ? 10 : 12;
  const std::string_view header =
      Part(bytes, start, version_1 ? Field<uint16_t>(bytes, 8) : Field<uint32_t>(bytes, 8));

  const std::string_view descr = HeaderValue(header, "descr", '\'');
  const auto dtype = kDTypes.find(descr.substr(1));
  if (dtype == kDTypes.end()) throw InputError(Format("its dtype {} is unsupported", descr));
  const size_t width = SizeOf(dtype->second);
  const Shape shape = ShapeInHeader(HeaderValue(header, "shape", ')'));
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
  const Archive archive = Open(bytes);
  TensorFile file;
  for (zip_stat_t entry; zip_stat_index(archive.get(), file.order.size(), 0, &entry) == 0;) {
    std::string_view name = entry.name;
    if (name.ends_with(".npy")) name.remove_suffix(std::string_view(".npy").size());
    try {
      const Tensor x = ParseNpy(Contents(archive.get(), entry));
      if (!file.tensors.emplace(file.order.emplace_back(name), x).second)
        throw InputError("an earlier one has the same name");
    } catch (const InputError& error) {
      throw InputError(Format("member '{}': {}", name, error.what()));
    }
  }
  return file;
}

}  // namespace difftest
