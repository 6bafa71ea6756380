#include <algorithm>
#include <map>

#include "harness/base/text.h"
#include "harness/engines/onnxruntime/runtime.h"
#include "ir/error.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Those of 1.32 that can be switched off. The rest put in the casts and copies that a run needs.
constexpr std::string_view kOptimizers =
    "EliminateIdentity EliminateSlice UnsqueezeElimination EliminateDropout ExpandElimination "
    "CastElimination CastChainElimination PreShapeNodeElimination NoopElimination DivMulFusion "
    "FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion ConvAddFusion ConvMulFusion "
    "ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion LabelEncoderFusion "
    "DoubleQDQPairsRemover ConstantSharing CommonSubexpressionElimination ConstantFolding "
    "MatMulAddFusion ReshapeFusion FreeDimensionOverrideTransformer GeluFusion LayerNormFusion "
    "QDQPropagationTransformer WeightBiasQuantization WhereDummyDq TransposeOptimizer "
    "SliceConcatToSpaceToDepthFusion "
    "ClipQuantRewrite ReluQuantRewrite QDQS8ToU8Transformer QDQSelectorActionTransformer "
    "GemmActivationFusion MatMulIntegerToFloatFusion DynamicQuantizeMatMulFusion "
    "ConvActivationFusion SimplifiedLayerNormFusion AttentionFusion EmbedLayerNormFusion "
    "GatherSliceToSplitFusion GatherToSliceFusion MatmulTransposeFusion BiasGeluFusion "
    "GroupQueryAttentionFusion SkipLayerNormFusion BiasSkipLayerNormFusion SwiGluFusion "
    "GroupQueryAttentionPreNormFusion FastGeluFusion QuickGeluFusion "
    "GeluApproximation BiasSoftmaxFusion BiasDropoutFusion MatMulScaleFusion "
    "MatMulActivationFusion MatMulNBitsFusion QDQFinalCleanupTransformer NchwcTransformer "
    "NhwcTransformer ConvAddActivationFusion FuseFp16InitializerToFp32NodeTransformer";

std::vector<std::string> CopiesOf(const std::string& optimizer) {
  if (optimizer == "GeluFusion" || optimizer == "LayerNormFusion")
    return {optimizer + "L1", optimizer + "L2"};
  if (optimizer == "TransposeOptimizer") return {optimizer, optimizer + "_CPUExecutionProvider"};
  return {optimizer};
}

}  // namespace

std::vector<std::string> OptimizersOfOnnxRuntime() { return Split(kOptimizers, ' '); }

std::string OptimizerCalled(const std::string& name) {
  const std::vector<std::string> known = OptimizersOfOnnxRuntime();
  for (const std::string& optimizer : known) {
    if (optimizer == name || std::ranges::count(CopiesOf(optimizer), name) > 0) return optimizer;
  }
  const std::string suggestion = Suggestion(name, known);
  throw InputError(Format("onnxruntime has no pass '{}'{}", name,
                          suggestion.empty() ? "; choose from all, " + Join(known) : suggestion));
}

std::string NamesOfAllCopies(const std::set<std::string>& optimizers) {
  std::vector<std::string> names;
  for (const std::string& optimizer : optimizers) names.push_back(Join(CopiesOf(optimizer), ";"));
  return Join(names, ";");
}

}  // namespace difftest::harness
