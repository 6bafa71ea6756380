// The generators of ggml's products and of attention.

#include <cmath>

#include "fuzz/ops/ggml/operands.h"

namespace difftest::fuzz {
namespace ggml_ops {
namespace {

constexpr int64_t kSumsInF32 = 10;

// Kernels change their ways at one token, at a few, and at a whole tile.
int64_t Tokens(Builder& b) {
  if (b.OneIn(3)) return 1;
  return b.Flip() ? b.Between(2, 9) : b.Size(70);
}

// Weights are packed anew only if they have whole groups of rows.
int64_t WeightRows(Builder& b) { return b.Flip() ? 8 * b.Between(1, 12) : b.Size(70); }

void MulMat(Builder& b) {
  const bool has_batch = b.OneIn(4);
  const Ref x = First(b, kSingles,
                      {has_batch ? b.Between(1, 2) : 1, has_batch ? b.Pick({2, 3, 4, 6}) : 1,
                       has_batch ? b.Size(12) : Tokens(b), RowLength(b)});
  const Shape shape = Lifted(b.shape(x));
  Shape rows = {WeightRows(b)};
  if (!b.OneIn(3) && shape[0] * shape[1] > 1)
    rows = {b.Flip() ? shape[0] : 1, shape[1] % 2 == 0 && b.Flip() ? shape[1] / 2 : shape[1],
            b.Size(20)};
  b.Emit({Matrices(b, rows, shape[3]), x, b.OneIn(4) ? kSumsInF32 : 0});
}

void MulMatById(Builder& b) {
  const int64_t experts = b.Between(1, 8);
  const int64_t used = b.Between(1, std::min<int64_t>(experts, 4));
  const int64_t tokens = Tokens(b);
  const int64_t length = RowLength(b);
  const Ref x = b.Input(b.Data(DType::kF32, {tokens, b.Flip() ? used : 1, length}));
  const Ref weights = Matrices(b, {experts, b.Flip() ? 8 * b.Between(1, 4) : b.Size(20)}, length);
  b.Emit({weights, x, DistinctIndices(b, DType::kI32, {tokens, used}, experts), 0});
}

void Rope(Builder& b) {
  const int64_t length = b.Flip() ? b.Pick({32, 64, 80, 128}) : 2 * b.Size(40);
  const Ref x = First(b, kSinglesOrHalves, {b.Size(9), b.Size(5), length});
  const Shape shape = Lifted(b.shape(x));
  const int64_t pairs = std::max<int64_t>(shape[3] / (b.OneIn(3) ? 4 : 2), 1);
  const int64_t last = b.Pick({8, 512, 4096, 32768});
  const Ref positions = b.Input(FillBetween(DType::kI32, {shape[1]}, 0, last, b.Bits()));
  Operand factors;
  if (b.OneIn(4)) factors = b.Constant(FillBetween(DType::kF32, {pairs}, 1, 8, b.Bits()));
  const bool is_yarn = b.OneIn(4);
  b.Emit({x, positions, factors, 2 * pairs, b.Pick<int64_t>({0, 2}), 0, is_yarn ? 4096 : 0,
          b.Pick({1e4, 1e4, 5e5, 1e6}), is_yarn || b.OneIn(4) ? b.Pick({0.25, 0.03125}) : 1.0,
          is_yarn ? 1.0 : 0.0, b.OneIn(4) ? 1.25 : 1.0, 32.0, 1.0});
}

// Causal, or with stretches hidden, or ALiBi's distances. Each query sees one key at least.
Ref Mask(Builder& b, DType dtype, int64_t queries, int64_t keys, bool has_distances) {
  const Tensor mask(dtype, {queries, keys});
  const int64_t used = b.Between(std::min(queries, keys), keys);
  const int64_t window = b.OneIn(3) ? b.Size(keys) : keys;
  for (int64_t i = 0; i < mask.size(); ++i) {
    const int64_t back = std::max<int64_t>(used - queries + i / keys, 0) - i % keys;
    const double seen = has_distances ? -static_cast<double>(back) : 0;
    mask.Set(i, back < 0 || back >= window ? -HUGE_VAL : seen);
  }
  return b.Input(mask);
}

Operand Sinks(Builder& b, int64_t heads) {
  if (!b.OneIn(5)) return kNone;
  return b.Constant(Fill(DType::kF32, {heads}, Pattern::kNormal, b.Bits()));
}

void SoftMax(Builder& b) {
  const Ref x = First(b, kSingles);
  const Shape shape = Lifted(b.shape(x));
  const bool has_slopes = b.OneIn(5);
  Operand mask;
  if (has_slopes || b.Flip())
    mask = Mask(b, b.Pick({DType::kF32, DType::kF16}), shape[2], shape[3], has_slopes);
  b.Emit({x, mask, Sinks(b, shape[1]), b.Pick({1.0, 0.125, 0.1}), has_slopes ? 8.0 : 0.0});
}

void FlashAttention(Builder& b) {
  const int64_t length = b.Pick({40, 64, 64, 80, 128});
  const int64_t key_heads = b.Between(1, 2);
  const int64_t heads = key_heads * b.Pick({1, 1, 2, 3, 4});
  const int64_t queries = Tokens(b);
  const int64_t keys = b.Flip() ? b.Size(130) : b.Pick({256, 256, 512, 768});
  const DType dtype = b.Pick({DType::kF16, DType::kF16, DType::kF16, DType::kF32, DType::kBF16});
  const bool has_slopes = b.OneIn(6);
  b.Emit(
      {Fresh(b, DType::kF32, {heads, queries, length}), Fresh(b, dtype, {key_heads, keys, length}),
       Fresh(b, dtype, {key_heads, keys, b.OneIn(8) ? 64 : length}),
       has_slopes || !b.OneIn(4) ? Operand(Mask(b, DType::kF16, queries, keys, has_slopes)) : kNone,
       Sinks(b, heads), 1 / std::sqrt(static_cast<double>(length)), has_slopes ? 8.0 : 0.0,
       b.OneIn(6) ? 30.0 : 0.0, b.OneIn(4) ? 0 : kSumsInF32});
}

}  // namespace
}  // namespace ggml_ops

OpTable GgmlLayers() {
  using ggml_ops::AddRows;
  OpTable table;
  AddRows(table, "mul_mat", ggml_ops::MulMat, Role::kProduct, 4);
  AddRows(table, "mul_mat_id", ggml_ops::MulMatById, Role::kProduct);
  AddRows(table, "rope", ggml_ops::Rope, Role::kEpilogue, 10);
  AddRows(table, "soft_max", ggml_ops::SoftMax, Role::kReduction, 6);
  AddRows(table, "flash_attn_ext", ggml_ops::FlashAttention, Role::kOther, 14);
  return table;
}

}  // namespace difftest::fuzz
