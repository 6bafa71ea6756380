#include "subject/kernels/strided.h"

#include <cstring>
#include <limits>
#include <type_traits>

#include "ir/error.h"

namespace difftest::subject {
namespace {

template <typename From, typename To>
To Convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    // C++ leaves this undefined out of range. We give what x86 does.
    const bool in_range = value >= -0x1p63 && value < 0x1p63;
    return static_cast<To>(in_range ? static_cast<int64_t>(value)
                                    : std::numeric_limits<int64_t>::min());
  } else {
    return static_cast<To>(value);
  }
}

template <typename From, typename To>
void ConvertElements(const std::byte* from_bytes, int64_t from_stride, std::byte* to_bytes,
                     int64_t to_stride, int64_t count) {
  const auto* from = reinterpret_cast<const From*>(from_bytes);
  auto* to = reinterpret_cast<To*>(to_bytes);
  if (std::is_same_v<From, To> && from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * sizeof(To));
  } else if (from_stride == 0 && to_stride == 1) {
    // Doubling what is there lets memcpy's wide stores do the work.
    *to = Convert<From, To>(*from);
    for (int64_t done = 1; done < count; done *= 2) {
      std::memcpy(to + done, to, std::min(done, count - done) * sizeof(To));
    }
  } else {
    for (int64_t i = 0; i < count; ++i)
      to[i * to_stride] = Convert<From, To>(from[i * from_stride]);
  }
}

}  // namespace

RowWalk::RowWalk(const std::vector<Layout>& layouts) : size_(layouts[0].size()) {
  const Shape& shape = layouts[0].shape;
  for (size_t i = 0; i < layouts.size(); ++i) start_.at(i) = layouts[i].offset;
  for (size_t dimension = shape.size(); dimension-- > 0;) {
    if (shape[dimension] == 1) continue;
    Axis axis{.size = shape[dimension]};
    bool continues = !axes_.empty();
    for (size_t i = 0; i < layouts.size(); ++i) {
      axis.strides.at(i) = layouts[i].strides[dimension];
      continues = continues && axis.strides.at(i) == axes_.back().size * axes_.back().strides.at(i);
    }
    if (continues) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.emplace_back();
  // For rows as short as an image's three channels, striding along the next axis is faster.
  constexpr int64_t kShortRow = 4;
  if (axes_.size() > 1 && axes_[0].size <= kShortRow && axes_[1].size > axes_[0].size) {
    std::swap(axes_[0], axes_[1]);
  }
}

ConvertRow FindConversion(DType from, DType to) {
  return VisitDType(from, [&]<typename From> {
    return VisitDType(to, []<typename To>() -> ConvertRow {
      // Other floats only pass through the engine.
      if constexpr (std::is_same_v<From, To> ||
                    ((std::is_integral_v<From> || std::is_same_v<From, float>) &&
                     (std::is_integral_v<To> || std::is_same_v<To, float>))) {
        return &ConvertElements<From, To>;
      }
      throw UnsupportedError("the engine converts no float but f32");
    });
  });
}

StridedCopy::StridedCopy(const Layout& from, DType from_dtype, const Layout& to, DType to_dtype)
    : walk_({from, to}),
      convert_(FindConversion(from_dtype, to_dtype)),
      from_width_(static_cast<int64_t>(SizeOf(from_dtype))),
      to_width_(static_cast<int64_t>(SizeOf(to_dtype))) {}

void StridedCopy::Run(const std::byte* from, std::byte* to, ThreadPool& pool) const {
  pool.ParallelFor(walk_.size(), 1, [&](int64_t begin, int64_t end) {
    walk_.ForEach(begin, end, [&](const RowWalk::Offsets& offsets, int64_t count) {
      convert_(from + offsets[0] * from_width_, walk_.stride(0), to + offsets[1] * to_width_,
               walk_.stride(1), count);
    });
  });
}

}  // namespace difftest::subject
