// Joins the families of this folder into one table for the registry.

#include "subject/lowering/registry.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject {

OpTable OnnxOps() {
  OpTable ops;
  for (const auto family : {onnx::ElementwiseOps, onnx::IndexingOps, onnx::LayerOps,
                            onnx::MovementOps, onnx::QuantizationOps, onnx::RecurrentOps,
                            onnx::ReductionOps, onnx::ResizeOps, onnx::WindowOps}) {
    for (const auto& [name, lowering] : family()) {
      ops.emplace_back("onnx." + name, [lower = lowering](const Call& call) {
        std::vector<View> views = lower(onnx::Arguments(call));
        Require(views.size() >= call.op().results.size(), "it has too many outputs");
        views.resize(call.op().results.size());
        return views.size() == 1 ? TracedTensor(views[0]) : Results(views);
      });
    }
  }
  return ops;
}

}  // namespace difftest::subject
