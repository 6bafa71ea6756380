// Ops that LibTorch has, but not with the meaning that a model's text gives them.

#include <ATen/ScalarOps.h>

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

// LibTorch's own keeps the strides of `self`, and so writes over itself where those overlap.
at::Tensor Copy(const Composer& c) {
  const at::Tensor self = c.At(0).toTensor();
  return c("copy", {self.is_non_overlapping_and_dense() ? self : c("clone", {self}), c.At(1)});
}

// LibTorch's own gives an empty tensor a mask of floats.
Stack Dropout(const Composer& c) {
  Stack results = c.Results("native_dropout", c.operands());
  results[1] = c.Cast(results[1].toTensor(), at::kBool);
  return results;
}

}  // namespace

CompositeTable AtenComposites() {
  return {{"aten.copy", Copy},
          {"aten.device.with_index",
           [](const Composer& /*c*/) { return Stack{c10::Device(at::kCPU)}; }},
          {"aten.native_dropout", Dropout},
          {"aten.resize_", Resize},
          {"prim.NumToTensor.Scalar", FromNumber}};
}

}  // namespace difftest::reference
