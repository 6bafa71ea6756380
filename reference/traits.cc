#include "reference/traits.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <vector>

#include "ir/op_name.h"

namespace difftest::reference {
namespace {

using enum Trait;

struct Family {
  std::string_view dialect;
  std::vector<Trait> traits;
  std::string_view ops;
};

// Each op stands here once, with all of its traits.
std::vector<Family> Families() {
  return {
      {"aten",
       {kProduct},
       "_convolution _scaled_mm _scaled_mm_v2 addmm baddbmm bmm conv1d conv2d conv3d "
       "conv_transpose1d conv_transpose2d "
       "conv_transpose3d convolution dot einsum linear matmul mm mv"},
      {"ggml", {kProduct}, "flash_attn_ext mul_mat mul_mat_id"},
      {"ggml", {kView}, "view"},
      {"ggml", {kReduction}, "l2_norm mean norm rms_norm soft_max sum_rows"},
      {"mil", {kProduct}, "conv conv_transpose einsum linear matmul"},
      {"onnx",
       {kProduct},
       "Attention Conv ConvInteger ConvTranspose Einsum Gemm MatMul MatMulInteger QLinearConv "
       "QLinearMatMul"},
      {"aten", {kRescales}, "_fft_c2r _fft_r2c _native_batch_norm_legit_no_training batch_norm"},
      {"aten",
       {kReduction},
       "_adaptive_avg_pool2d _adaptive_avg_pool3d _log_softmax _native_batch_norm_legit "
       "_safe_softmax adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d all any "
       "avg_pool1d avg_pool2d avg_pool3d cumprod cumsum group_norm instance_norm layer_norm "
       "linalg_norm linalg_vector_norm log_softmax logsumexp mean native_group_norm "
       "native_layer_norm prod rms_norm std std_mean sum var var_mean"},
      {"mil",
       {kReduction},
       "avg_pool layer_norm max_pool reduce_argmax reduce_argmin reduce_max reduce_mean reduce_sum "
       "softmax topk"},
      {"onnx",
       {kReduction},
       "ArgMax ArgMin AveragePool CumSum GlobalAveragePool GlobalMaxPool GroupNormalization "
       "Hardmax InstanceNormalization LayerNormalization LogSoftmax LpNormalization LpPool MaxPool "
       "RMSNormalization ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
       "ReduceMin ReduceProd ReduceSum ReduceSumSquare Softmax TopK"},
      {"aten", {kReduction, kPicks, kRanks}, "amax amin max_pool2d"},
      {"aten",
       {kReduction, kRanks},
       "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d argmax argmin max max_pool1d "
       "max_pool1d_with_indices max_pool2d_with_indices max_pool3d max_pool3d_with_indices min"},
      {"aten", {kReduction, kActivation}, "_softmax softmax"},
      {"aten",
       {kView},
       "chunk diagonal mT movedim narrow numpy_T permute select slice split split_with_sizes t "
       "transpose unbind unfold"},
      {"mil",
       {kView},
       "expand_dims identity pixel_buffer_to_tensor slice_by_index split transpose"},
      {"onnx",
       {kView},
       "Dropout Expand Flatten Identity Reshape Slice Split Squeeze Transpose Unsqueeze"},
      {"aten",
       {kView, kKeepsOrder},
       "_unsafe_view alias detach expand squeeze unflatten unsqueeze view"},
      {"mil", {kView, kKeepsOrder}, "reshape squeeze"},
      {"prims", {kView, kKeepsOrder}, "collapse"},
      {"aten", {kView, kKeepsOrder, kCopy, kPicks}, "contiguous reshape to"},
      {"aten", {kView, kKeepsOrder, kPicks}, "dropout flatten"},
      {"prims", {kKeepsOrder, kCopy}, "convert_element_type"},
      {"aten", {kCopy, kPicks}, "_to_copy clone"},
      {"aten",
       {kPicks},
       "abs cat clamp constant_pad_nd copy flip gather index index_select masked_fill maximum "
       "minimum neg relu repeat roll stack upsample_nearest2d where"},
      {"aten", {kPicks, kRanks}, "topk"},
      {"aten", {kRanks}, "argsort sort"},
      {"aten", {kRoundsToWhole}, "ceil floor round trunc"},
      {"aten", {kStaircase}, "div floor_divide fmod remainder sign"},
      {"aten", {kActivation}, "cos erf exp gelu log sigmoid silu sin softplus tanh"},
      {"mil", {kDequantizes}, "dequantize"},
      {"onnx", {kDequantizes}, "DequantizeLinear com.microsoft.DequantizeLinear"},
      {"onnx", {kReduction}, "SimplifiedLayerNormalization"},
      {"onnx.com.microsoft",
       {kReduction},
       "QLinearAveragePool QLinearGlobalAveragePool QLinearSoftmax SkipLayerNormalization "
       "SkipSimplifiedLayerNormalization"},
      {"onnx.com.microsoft",
       {kProduct},
       "Attention DynamicQuantizeMatMul FusedConv FusedGemm FusedMatMul GroupQueryAttention "
       "MatMulIntegerToFloat MatMulNBits MultiHeadAttention QAttention QGemm"},
      {"quantized_decomposed",
       {kDequantizes},
       "dequantize_per_channel dequantize_per_channel_group dequantize_per_tensor"},
      {"aten",
       {kFills},
       "eye full full_like new_full new_ones new_zeros ones ones_like scalar_tensor zero zeros "
       "zeros_like"},
      {"aten",
       {kAllocates},
       "empty empty_like empty_permuted empty_strided new_empty new_empty_strided"},
      {"aten",
       {kRegroups},
       "_native_batch_norm_legit add addcdiv addcmul div group_norm "
       "instance_norm layer_norm mul native_batch_norm native_group_norm native_layer_norm "
       "rms_norm rsub sub"},
      {"aten",
       {kAccumulates},
       "_adaptive_avg_pool3d adaptive_avg_pool3d col2im cumsum index_add index_put scatter_add "
       "scatter_reduce"},
      {"aten", {kKeepsForGradient}, "_embedding_bag embedding_bag"},
      {"onnx", {kRescales}, "DFT STFT"},
      {"mil", {kReadsOnlySizes}, "shape"},
      {"onnx", {kReadsOnlySizes}, "EyeLike Shape Size"},
      {"onnx",
       {kRandom},
       "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"},
  };
}

}  // namespace

bool HasTrait(std::string_view op_name, Trait trait) {
  static const auto kTraits = [] {
    std::map<std::string, std::vector<Trait>, std::less<>> all;
    for (const auto& [dialect, traits, ops] : Families()) {
      for (const auto op : ops | std::views::split(' '))
        std::ranges::copy(
            traits,
            std::back_inserter(all[std::string(dialect).append(".").append(op.begin(), op.end())]));
    }
    return all;
  }();
  std::string_view name = WithoutOverload(op_name);
  if (name.ends_with('_')) name.remove_suffix(1);
  const auto found = kTraits.find(name);
  return found != kTraits.end() && std::ranges::count(found->second, trait) > 0;
}

bool ReadsElements(std::string_view op_name) {
  return !HasTrait(op_name, kFills) && !HasTrait(op_name, kAllocates) &&
         !HasTrait(op_name, kReadsOnlySizes);
}

}  // namespace difftest::reference
