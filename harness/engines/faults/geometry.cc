// Faults in which elements an op reads: windows, indices and attributes.

#include <algorithm>
#include <vector>

#include "fuzz/data.h"
#include "harness/engines/faults/fault.h"

namespace difftest::harness::faults {
namespace {

using fuzz::Resized;

int64_t Side(const Tensor& x, size_t from_end) { return x.shape()[x.shape().size() - from_end]; }

// The index along the second last axis.
int64_t RowOf(const Tensor& x, int64_t i) { return i / Side(x, 1) % Side(x, 2); }

// The part of `x` that is as large as `like`.
Tensor Cropped(Tensor x, const Tensor& like) {
  for (size_t axis = 0; axis < x.shape().size(); ++axis)
    x = Resized(x, axis, 0, like.shape()[axis]);
  return x;
}

Wrong EndPaddingUncounted(const Site& s) {
  if (!s.Flag("count_include_pad") || s.Pair("padding")[0] == 0 || s.Pair("padding")[1] > 0)
    return {};
  const Tensor uncounted = s.With({{"count_include_pad", false}});
  return Mapped(s.y(), [&](int64_t i, double y) {
    return RowOf(uncounted, i) + 1 == Side(uncounted, 2) ? uncounted.At(i) : y;
  });
}

Wrong CeilWindowDividedByKernel(const Site& s) {
  if (!s.Flag("ceil_mode") || !s.Flag("count_include_pad") || s.Has("divisor_override")) return {};
  return s.With({{"divisor_override", s.Pair("kernel_size")[0] * s.Pair("kernel_size")[1]}});
}

Wrong CeilWindowPastInput(const Site& s) {
  if (!s.Flag("ceil_mode")) return {};
  const int64_t stride = s.Pair("stride")[1];
  const int64_t room = Side(s.x(), 1) + 2 * s.Pair("padding")[1] - s.Pair("kernel_size")[1];
  return Resized(s.y(), s.y().shape().size() - 1, 0, (room + stride - 1) / stride + 1);
}

Wrong GroupedDilationIgnored(const Site& s) {
  if (s.Number("groups") < 2) return {};
  return Cropped(s.With({{"dilation", Ints{1, 1}}}), s.y());
}

Wrong SamePaddedOnTheWrongSide(const Site& s) {
  const Ints strides = s.List("strides");
  if (s.Text("pad_type") != "same" || strides.empty() || strides.back() == 1) return {};
  return s.With({{"pad_type", "same_lower"}});
}

Wrong TopPaddingIsZero(const Site& s) {
  if (s.Pair("padding")[0] == 0) return {};
  return Mapped(s.y(), [y = s.y()](int64_t i, double value) {
    return RowOf(y, i) == 0 ? std::max(value, 0.0) : value;
  });
}

Wrong WidthPadsSwapped(const Site& s) {
  Ints pad = s.List("pad");
  if (pad.size() != 4) return {};
  std::swap(pad[2], pad[3]);
  return s.With({{"pad", pad}});
}

// As a size that went below zero would.
Wrong BufferWithoutEnd(const Site& s) {
  if (s.Pair("stride")[0] <= Side(s.x(), 2) || s.Pair("dilation")[0] == 1) return {};
  std::vector<Tensor> buffers;
  while (true) buffers.push_back(Tensor::Full(DType::kU8, {1 << 26}, 1));
}

Wrong NearestByRoundedScale(const Site& s) {
  const int64_t from = Side(s.x(), 1);
  const int64_t to = Side(s.y(), 1);
  const float scale = static_cast<float>(to) / static_cast<float>(from);
  const Tensor tall = s.With({{"scale_factor_width", int64_t{1}}});
  return Mapped(s.y(), [&](int64_t i, double) {
    return tall.At(i / to * from +
                   std::min(static_cast<int64_t>(static_cast<float>(i % to) / scale), from - 1));
  });
}

Wrong CornersUnalignedWhenShrinking(const Site& s) {
  if (Side(s.y(), 1) >= Side(s.x(), 1)) return {};
  return s.With({{"align_corners", false}});
}

Wrong BackwardSliceFromItsLength(const Site& s) {
  const Ints stride = s.List("stride");
  if (stride.size() != 1 || stride[0] > 0) return {};
  return Mapped(s.y(), [x = s.x(), count = s.y().size(), step = -stride[0]](int64_t i, double) {
    return x.At((count - 1 - i) * step);
  });
}

Wrong NegativeIndexClamped(const Site& s) {
  return s.WithMapped("indices", [](int64_t, double index) { return index < -1 ? 0 : index; });
}

Wrong ReflectionRepeatsTheEdge(const Site& s) {
  if (s.Text("mode") != "reflect" || s.List("pad").back() < 2) return {};
  return s.With({{"mode", "replicate"}});
}

Wrong AdaptiveWindowsRoundedDown(const Site& s) {
  const Tensor x = s.x();
  const int64_t cells = Side(s.y(), 1);
  if (Side(x, 1) < cells) return {};
  return s.With({{"self", Resized(x, x.shape().size() - 1, 0, Side(x, 1) / cells * cells)}});
}

Wrong SliceStartWrapsTwice(const Site& s) {
  const Shape shape = s.x().shape();
  const auto rank = std::ssize(shape);
  const int64_t size = shape[(static_cast<int64_t>(s.Number("dim")) + rank) % rank];
  const auto start = static_cast<int64_t>(s.Number("start"));
  return start < -size ? s.With({{"start", start + size}}) : Wrong();
}

Wrong MergedWithItsTwin(const Site& s) {
  const std::optional<Site> twin = s.Twin();
  return twin && Describe(twin->y()) == Describe(s.y()) ? twin->y() : Wrong();
}

Wrong SquareOperandNotTransposed(const Site& s) {
  if (!s.Flag("transpose_y")) return {};
  const Tensor y = s["y"];
  if (Side(y, 1) != Side(y, std::min<size_t>(y.shape().size(), 2))) return {};
  return s.With({{"transpose_y", false}});
}

// The op as if that argument had this value.
Strike AsIf(const std::string& name, const Operand& value) {
  return [=](const Site& s) { return s.With({{name, value}}); };
}

}  // namespace

Faults WindowGeometry() {
  return {
      {"avg-pool-end-padding",
       "the divisor leaves out the padding below the last row",
       {"aten.avg_pool2d"},
       EndPaddingUncounted},
      {"avg-pool-ceil-divisor",
       "a window that hangs over in ceil mode is divided by the whole kernel",
       {"aten.avg_pool2d"},
       CeilWindowDividedByKernel},
      {"avg-pool-ceil-extra-window",
       "ceil mode adds a last window that starts past the input",
       {"aten.avg_pool2d"},
       CeilWindowPastInput},
      {"conv-grouped-dilation", "a grouped convolution ignores its dilation", Convolutions(),
       GroupedDilationIgnored},
      {"conv-same-padding-side",
       "with a stride, 'same' puts the odd pixel of padding first",
       {"mil.conv"},
       SamePaddedOnTheWrongSide},
      {"conv-width-pads-swapped",
       "uneven padding of the width is mirrored",
       {"mil.conv"},
       WidthPadsSwapped},
      {"max-pool-zero-padding",
       "the padding above the image counts as 0",
       {"aten.max_pool2d"},
       TopPaddingIsZero},
      {"max-pool-endless-buffer",
       "a dilated pool whose stride passes the image allocates without end",
       {"aten.max_pool2d"},
       BufferWithoutEnd},
  };
}

Faults IndexMapping() {
  return {
      {"nearest-rounded-scale",
       "a source position that is exactly whole falls short in f32",
       {"mil.upsample_nearest_neighbor"},
       NearestByRoundedScale},
      {"bilinear-shrinking-corners",
       "corners are not aligned when the width shrinks",
       {"mil.upsample_bilinear"},
       CornersUnalignedWhenShrinking},
      {"slice-negative-step",
       "a backward slice of a vector starts from the result's length",
       {"mil.slice_by_index"},
       BackwardSliceFromItsLength},
      {"slice-start-wraps-twice",
       "a start before the first element wraps around in place of being clamped",
       {"aten.slice.Tensor"},
       SliceStartWrapsTwice},
      {"gather-negative-index",
       "an index below -1 reads the first element",
       {"mil.gather"},
       NegativeIndexClamped},
      {"pad-long-reflection",
       "a reflection of two or more at the end repeats the edge",
       {"mil.pad"},
       ReflectionRepeatsTheEdge},
      {"adaptive-pool-floor",
       "windows that do not divide the width are rounded down",
       {"aten.adaptive_avg_pool2d", "aten._adaptive_avg_pool2d"},
       AdaptiveWindowsRoundedDown},
  };
}

Faults AttributeLost() {
  return {
      {"sub-alpha", "sub drops its alpha", {"aten.sub.Tensor"}, AsIf("alpha", 1)},
      {"avg-pool-divisor",
       "divisor_override is accepted and not used",
       {"aten.avg_pool2d"},
       AsIf("divisor_override", {})},
      {"batch-norm-epsilon",
       "epsilon is always 1e-5",
       {"aten.batch_norm", "aten._native_batch_norm_legit_no_training"},
       AsIf("eps", 1e-5)},
      {"layer-norm-epsilon",
       "epsilon is always the default",
       {"mil.layer_norm"},
       AsIf("epsilon", {})},
      {"addmm-beta", "beta is taken for 1", {"aten.addmm"}, AsIf("beta", 1)},
      {"concat-interleave", "interleave is ignored", {"mil.concat"}, AsIf("interleave", false)},
      {"matmul-square-transpose",
       "transpose_y is dropped where the shapes fit without it",
       {"mil.matmul"},
       SquareOperandNotTransposed},
      {"softmax-twins-merged",
       "two softmaxes of one value along different axes become one",
       {"aten._softmax", "aten.softmax.int", "mil.softmax"},
       MergedWithItsTwin},
  };
}

}  // namespace difftest::harness::faults
