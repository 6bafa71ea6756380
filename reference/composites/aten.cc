// Ops that LibTorch has, but not with the meaning that a model's text gives them.

#include <ATen/ScalarOps.h>

#include <algorithm>
#include <set>

#include "ir/format.h"
#include "reference/composites/composer.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

// A graph of torch.fx declares the dtype, and TorchScript's is the number's own.
at::Tensor FromNumber(const Composer& c) {
  const at::Scalar number = c.At(0).toScalar();
  const std::optional<DType> declared = c.context().declared;
  return c("scalar_tensor", {number, declared ? ScalarTypeOf(*declared) : number.type()});
}

// LibTorch's own would hand out memory that nothing has written.
at::Tensor Resize(const Composer& c) {
  at::Tensor x = c.At(0).toTensor();
  Ints sizes;
  for (const c10::IValue& size : c.At(1).toListRef()) sizes.push_back(size.toInt());
  if (x.sizes() == sizes) return x;
  if (ElementCount(sizes) > x.numel() || c.HasAt(2))
    throw UnsupportedError("a tensor that grows has undefined contents");
  return x.as_strided_(sizes, x.new_empty(sizes).strides());
}

// Whether two of its elements may be one in memory, as in an expanded or unfolded view.
bool MayOverlap(const at::Tensor& x) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int64_t i = 0; i < x.dim(); ++i) axes.emplace_back(x.stride(i), x.size(i));
  std::ranges::sort(axes);
  int64_t span = 1;
  for (const auto& [stride, size] : axes) {
    if (size > 1 && stride < span) return true;
    span += stride * (size - 1);
  }
  return false;
}

// LibTorch's own keeps the strides of `self`, and so writes over itself where those overlap.
Composite WritingToCopy(std::string_view name) {
  return [name](const Composer& c) {
    Stack operands = c.operands();
    if (MayOverlap(operands[0].toTensor())) operands[0] = c("clone", {operands[0]});
    return c(name, std::move(operands));
  };
}

// LibTorch's own gives an empty tensor a mask of floats.
Stack Dropout(const Composer& c) {
  Stack results = c.Results("native_dropout", c.operands());
  results[1] = c.Cast(results[1].toTensor(), at::kBool);
  return results;
}

// (self, sizes, factors, mode, align_corners, recompute_scale_factor, antialias). torch-mlir means
// today's F.interpolate by it. TorchScript's own rounds the factors to sizes first.
at::Tensor Interpolate(const Composer& c) {
  const std::string mode = c.HasAt(3) ? c.At(3).toStringRef() : "nearest";
  const int64_t sides = c.At(0).toTensor().dim() - 2;
  const auto is_set = [&](size_t i) { return c.HasAt(i) && c.At(i).toBool(); };
  static const std::set<std::string> kSmooth = {"linear", "bilinear", "trilinear", "bicubic"};
  if (is_set(5) || is_set(6)) throw UnsupportedError("the reference lacks this way to interpolate");
  if (kSmooth.contains(mode))
    return c(Format("upsample_{}{}d.vec", mode, sides), {c.At(0), c.At(1), is_set(4), c.At(2)});
  if (mode != "nearest" && mode != "nearest-exact")
    throw UnsupportedError(Format("the reference lacks the mode '{}'", mode));
  const char* stem = mode == "nearest" ? "upsample_nearest" : "_upsample_nearest_exact";
  return c(Format("{}{}d.vec", stem, sides), {c.At(0), c.At(1), c.At(2)});
}

}  // namespace

CompositeTable AtenComposites() {
  return {{"aten.__interpolate.size_list_scale_list", Interpolate},
          {"aten.copy", WritingToCopy("copy")},
          {"aten.device.with_index",
           [](const Composer& /*c*/) { return Stack{c10::Device(at::kCPU)}; }},
          {"aten.diagonal_scatter", WritingToCopy("diagonal_scatter")},
          {"aten.native_dropout", Dropout},
          {"aten.resize_", Resize},
          {"aten.select_scatter", WritingToCopy("select_scatter")},
          {"aten.slice_scatter", WritingToCopy("slice_scatter")},
          {"prim.NumToTensor.Scalar", FromNumber}};
}

}  // namespace difftest::reference
