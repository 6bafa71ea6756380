// ONNX's random ops, for our engine, which has none. A node draws the same numbers in every run.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ScalarOps.h>

#include "reference/composites/onnx/node.h"

namespace difftest::reference::onnx {
namespace {

auto Drawn(bool is_normal, bool is_like) {
  return [=](const Node& n) {
    n.Ignore({"seed"});
    const Ints shape = is_like ? n.In(0).sizes().vec() : n.Wholes("shape");
    const at::ScalarType dtype =
        n.TypeNamed("dtype", is_like ? n.dtype() : n.context().default_float);
    const at::Generator generator = at::detail::createCPUGenerator(n.context().op->location.line);
    const at::Tensor y = c10::scalar_to_tensor(0.0).new_empty(shape, dtype);
    return is_normal ? y.normal_(n.Real("mean", 0), n.Real("scale", 1), generator)
                     : y.uniform_(n.Real("low", 0), n.Real("high", 1), generator);
  };
}

}  // namespace

Table Draws() {
  return {{"RandomNormal", Drawn(true, false)},
          {"RandomNormalLike", Drawn(true, true)},
          {"RandomUniform", Drawn(false, false)},
          {"RandomUniformLike", Drawn(false, true)}};
}

}  // namespace difftest::reference::onnx
