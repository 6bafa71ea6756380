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
  onnx::Table all;
  for (const auto family :
       {onnx::DetectionOps, onnx::ElementwiseOps, onnx::IndexingOps, onnx::LayerOps,
        onnx::MovementOps, onnx::QuantizationOps, onnx::RecurrentOps, onnx::ReductionOps,
        onnx::ResizeOps, onnx::SignalOps, onnx::WindowOps})
    std::ranges::move(family(), std::back_inserter(all));
  for (const auto family :
       {onnx::AttentionForms, onnx::FusedOps, onnx::OpsOnCodes, onnx::OpsOnPackedWeights}) {
    for (const auto& [name, lowering] : family())
      all.emplace_back(name == "SimplifiedLayerNormalization" ? name : "com.microsoft." + name,
                       lowering);
  }
  OpTable ops = OnnxSequenceOps();
  for (const auto& [name, lowering] : all) {
    ops.emplace_back("onnx." + name, [lower = lowering](const Call& call) {
      const Call aligned = WithOldBroadcasting(call);
      const onnx::Arguments in(aligned);
      std::vector<View> views = lower(in);
      if (in.opset() < 7 && in.Has("broadcast")) in.Ignore({"broadcast", "axis"});
      in.RefuseUnread();
      if (views.size() < call.op().results.size())
        throw UnsupportedError(Format("the engine lacks its output #{}", views.size()));
      views.resize(call.op().results.size());
      return views.size() == 1 ? TracedTensor(views[0]) : Results(views);
    });
  }
  return ops;
}

}  // namespace difftest::subject
