// Faults for the tests. The linker puts each of these between ggml and one of its own kernels, and
// GGML_FAULT says which one acts.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "ggml.h"

namespace {

bool IsPlanted(std::string_view name) {
  static const char* const kFault = std::getenv("GGML_FAULT");  // NOLINT(concurrency-mt-unsafe)
  return kFault != nullptr && kFault == name;
}

// A kernel's threads share a node, so each changes a copy.
ggml_tensor WithEpsilon(const ggml_tensor* node, float epsilon) {
  ggml_tensor changed = *node;
  std::memcpy(changed.op_params, &epsilon, sizeof(epsilon));
  return changed;
}

}  // namespace

// NOLINTBEGIN(*-reserved-identifier, readability-identifier-naming): the linker asks for these.
extern "C" {

using Kernel = void(const void* threads, ggml_tensor* node);
Kernel __real_ggml_compute_forward_rms_norm, __real_ggml_compute_forward_rope,
    __real_ggml_compute_forward_flash_attn_ext, __real_ggml_compute_forward_set_rows,
    __real_ggml_compute_forward_glu;
void __real_ggml_compute_forward_rms_norm_mul_fused(const void*, ggml_tensor*, ggml_tensor*);
void __real_quantize_row_q8_0(const float*, void*, int64_t);
void __real_ggml_vec_dot_q6_K_q8_K(int, float*, size_t, const void*, size_t, const void*, size_t,
                                   int);

void __wrap_ggml_compute_forward_rms_norm(const void* threads, ggml_tensor* node) {
  ggml_tensor changed = WithEpsilon(node, 1e-6F);
  __real_ggml_compute_forward_rms_norm(threads, IsPlanted("fixed-epsilon") ? &changed : node);
}

void __wrap_ggml_compute_forward_rms_norm_mul_fused(const void* threads, ggml_tensor* norm,
                                                    ggml_tensor* product) {
  ggml_tensor changed = WithEpsilon(norm, 1e-6F);
  const bool is_wrong = IsPlanted("fixed-epsilon") || IsPlanted("fused-epsilon");
  if (!is_wrong) return __real_ggml_compute_forward_rms_norm_mul_fused(threads, norm, product);
  ggml_tensor reader = *product;
  std::ranges::replace(reader.src, norm, &changed);
  __real_ggml_compute_forward_rms_norm_mul_fused(threads, &changed, &reader);
}

// f16 holds every whole number up to 2048.
void __wrap_ggml_compute_forward_rope(const void* threads, ggml_tensor* node) {
  if (!IsPlanted("f16-positions")) return __real_ggml_compute_forward_rope(threads, node);
  ggml_tensor positions = *node->src[1];
  const std::span given(static_cast<const int32_t*>(positions.data), positions.ne[0]);
  std::vector<int32_t> rounded;
  for (const int32_t position : given) {
    rounded.push_back(
        static_cast<int32_t>(ggml_fp16_to_fp32(ggml_fp32_to_fp16(static_cast<float>(position)))));
  }
  positions.data = rounded.data();
  ggml_tensor changed = *node;
  changed.src[1] = &positions;
  __real_ggml_compute_forward_rope(threads, &changed);
}

// A single query gets a scale that was kept in bf16.
void __wrap_ggml_compute_forward_flash_attn_ext(const void* threads, ggml_tensor* node) {
  ggml_tensor changed = *node;
  if (IsPlanted("decoding-scale") && node->src[0]->ne[1] == 1) changed.op_params[0] &= ~0xFFFF;
  __real_ggml_compute_forward_flash_attn_ext(threads, &changed);
  // It leaves a number in the mask, which the next layer reads too.
  if (IsPlanted("spoiled-mask"))
    *static_cast<ggml_fp16_t*>(node->src[3]->data) = ggml_fp32_to_fp16(-1);
}

// The last row of a batch is never written.
void __wrap_ggml_compute_forward_set_rows(const void* threads, ggml_tensor* node) {
  ggml_tensor rows = *node->src[0];
  if (IsPlanted("last-row") && rows.ne[1] > 1) --rows.ne[1];
  ggml_tensor changed = *node;
  changed.src[0] = &rows;
  __real_ggml_compute_forward_set_rows(threads, &changed);
}

// It spoils the residual, which it has no business with, once that has been judged.
void __wrap_ggml_compute_forward_glu(const void* threads, ggml_tensor* node) {
  __real_ggml_compute_forward_glu(threads, node);
  if (!IsPlanted("stray-write") || std::string_view(node->name) != "ffn_swiglu-1") return;
  const ggml_tensor* residual = node;
  while (residual->op != GGML_OP_ADD)
    residual = residual->src[residual->op == GGML_OP_MUL_MAT ? 1 : 0];
  *static_cast<float*>(residual->data) = 0.25F;
}

// Codes are cut toward zero, and not rounded.
void __wrap_quantize_row_q8_0(const float* x, void* blocks, int64_t count) {
  __real_quantize_row_q8_0(x, blocks, count);
  for (int64_t first = 0; IsPlanted("truncated-codes") && first < count; first += 32) {
    const std::span block(x + first, 32);
    const float largest = std::abs(std::ranges::max(block, {}, [](float y) { return y * y; }));
    std::ranges::transform(block, static_cast<int8_t*>(blocks) + first / 32 * 34 + 2, [=](float y) {
      return static_cast<int8_t>(largest > 0 ? y / largest * 127 : 0);
    });
  }
}

// The last of an odd number of superblocks is dropped.
void __wrap_ggml_vec_dot_q6_K_q8_K(int count, float* sum, size_t sums_step, const void* a,
                                   size_t a_step, const void* b, size_t b_step, int rows) {
  const bool drops = IsPlanted("odd-superblock") && count > 256 && count / 256 % 2 == 1;
  __real_ggml_vec_dot_q6_K_q8_K(drops ? count - 256 : count, sum, sums_step, a, a_step, b, b_step,
                                rows);
}
}
// NOLINTEND(*-reserved-identifier, readability-identifier-naming)
