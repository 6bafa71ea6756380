// Joins the families of this folder into one table for the registry.

#include "subject/lowering/registry.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject {
namespace {

// Before opset 7, 'axis' says where in the first input the second one lies.
Call WithOldBroadcasting(const Call& call) {
  const onnx::Arguments in(call);
  if (in.opset() >= 7 || !in.Flag("broadcast") || !in.Has("axis") || in[1].layout.size() == 1)
    return call;
  std::vector<Traced> operands = call.operands();
  operands[1] = TracedTensor(onnx::FromAxis(in[1], in.Axis(in[0].rank(), 0), in[0].rank()));
  return in.With(std::move(operands));
}

}  // namespace

OpTable OnnxOps() {
  OpTable ops;
  for (const auto family : {onnx::ElementwiseOps, onnx::IndexingOps, onnx::LayerOps,
                            onnx::MovementOps, onnx::QuantizationOps, onnx::RecurrentOps,
                            onnx::ReductionOps, onnx::ResizeOps, onnx::WindowOps}) {
    for (const auto& [name, lowering] : family()) {
      ops.emplace_back("onnx." + name, [lower = lowering](const Call& call) {
        const Call aligned = WithOldBroadcasting(call);
        const onnx::Arguments in(aligned);
        std::vector<View> views = lower(in);
        if (in.opset() < 7 && in.Has("broadcast")) in.Ignore({"broadcast", "axis"});
        in.RefuseUnread();
        Require(views.size() >= call.op().results.size(), "it has too many outputs");
        views.resize(call.op().results.size());
        return views.size() == 1 ? TracedTensor(views[0]) : Results(views);
      });
    }
  }
  return ops;
}

}  // namespace difftest::subject
