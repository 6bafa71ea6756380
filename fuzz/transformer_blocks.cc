#include <cmath>
#include <numbers>

#include "fuzz/motifs.h"

namespace difftest::fuzz {
namespace {

class TransformerBlock {
 public:
  explicit TransformerBlock(Builder& builder)
      : b_(&builder),
        dtype_(builder.Pick({DType::kF32, DType::kF32, DType::kF16, DType::kBF16})),
        tokens_(builder.Flip() ? builder.Between(1, 3) : builder.Pick({4, 7, 25, 33})) {}

  // With or without a cache, and with heads that may share their keys.
  void Attention() {
    const int64_t shared = b_->Between(1, 2);
    const int64_t group = b_->Between(1, 3);
    const int64_t depth = b_->Pick({2, 8, 17, 32, 80});
    const int64_t past = b_->Flip() ? 0 : b_->Pick({1, 5, 16, 63, 70, 130});
    const auto keys_or_values = [&] {
      Ref x = Input({1, shared, tokens_, depth});
      if (past > 0)
        x = Returned(b_->Op("aten.cat", {Refs{Input({1, shared, past, depth}), x}, -2}));
      if (group == 1) return x;
      x = b_->Op("aten.expand",
                 {b_->Op("aten.unsqueeze", {x, 2}), Ints{1, shared, group, -1, depth}, false});
      return b_->Op("aten.reshape", {x, Ints{1, shared * group, -1, depth}});
    };
    const Ref keys = keys_or_values();
    const Ref values = keys_or_values();
    const Ref queries =
        b_->Op("aten.transpose.int", {Input({1, tokens_, shared * group, depth}), 1, 2});
    // A mask of one size keeps an engine from compiling for caches of any length.
    const std::optional<Ref> mask =
        b_->OneIn(past > 0 ? 4 : 2) ? std::optional(Mask(past + tokens_)) : std::nullopt;
    if (b_->OneIn(3)) {
      b_->Op("aten.scaled_dot_product_attention",
             {queries, keys, values, mask ? Operand(*mask) : kNone, 0.0, !mask && b_->OneIn(4),
              kNone, false});
      return;
    }
    const Ref scores =
        b_->Op("aten.matmul", {queries, b_->Op("aten.transpose.int", {keys, -2, -1})});
    b_->Op("aten.matmul",
           {WeightsOf(scores, 1 / std::sqrt(static_cast<double>(depth)), mask), values});
  }

  // The weights have 4 or 8 bits, and a scale for each block of a row.
  void BlockProduct() {
    const int64_t block = b_->Pick({16, 32, 64});
    const int64_t blocks = b_->Pick({1, 2, 3, 9});
    const int64_t columns = b_->Pick({1, 7, 16, 33, 70});
    const int64_t most = b_->Pick({7, 7, 127});
    const auto wholes = [&](DType dtype, int64_t length, int64_t limit) {
      return b_->Constant(FillBetween(dtype, {columns, length}, -limit - 1, limit, b_->Bits()));
    };
    const Ref scales =
        b_->Constant(b_->Data(b_->Pick({DType::kF32, dtype_}), {columns, blocks}, true));
    const Ref weights = b_->Op(
        "quantized_decomposed.dequantize_per_channel_group",
        {wholes(DType::kI8, blocks * block, most), scales, b_->Maybe(wholes(DType::kI8, blocks, 3)),
         -most - 1, most, ScalarTypeCode(DType::kI8), block, ScalarTypeCode(dtype_)});
    const Ref y = b_->Op("aten.linear",
                         {Input({tokens_, blocks * block}), weights, b_->Maybe(Weight({columns}))});
    if (b_->Flip())
      b_->Op("aten.mul.Tensor", {y, b_->Op(b_->Pick({"aten.sigmoid", "aten.hardsigmoid"}), {y})});
  }

  // A linear layer at a depth that half-precision kernels take, and a GELU that is written out.
  void Expansion() {
    const int64_t depth = b_->Pick({32, 33, 48, 130});
    const int64_t columns = b_->Pick({5, 16, 40, 70});
    const Ref y = b_->Op("aten.linear", {Input({tokens_, depth}), Weight({columns, depth}),
                                         b_->Maybe(Weight({columns}))});
    const Ref curve = b_->Op(
        "aten.erf", {b_->Op("aten.div.Scalar", {y, b_->OneIn(8) ? 1.41 : std::numbers::sqrt2})});
    const Ref gate = b_->Op("aten.add.Scalar", {curve, 1, 1});
    b_->Op("aten.mul.Scalar", {b_->Op("aten.mul.Tensor", {y, gate}), b_->OneIn(8) ? 0.25 : 0.5});
  }

  // Dot-product instructions take denormals for zero, which shows only beside ordinary numbers.
  void FaintProduct() {
    const int64_t depth = 2 * b_->Between(1, 40);
    const auto data = [&](int64_t rows, bool is_faint) {
      return Fill(DType::kBF16, {rows, depth}, is_faint ? Pattern::kDenormal : Pattern::kNormal,
                  b_->Bits());
    };
    const bool has_faint_weights = b_->Flip();
    const Ref weights =
        b_->Op("aten.t", {b_->Constant(data(b_->Between(2, 70), has_faint_weights))});
    b_->Op("aten.matmul", {b_->Input(data(b_->Between(4, 9), !has_faint_weights)), weights});
  }

  // A value from within what an engine would fuse is an operand of the same kernel too.
  void SelfAttention() {
    const Shape square(2, tokens_ + 1);
    Ref scores = b_->Op("aten.matmul", {Input(square), Input(square)});
    if (b_->Flip()) scores = b_->Op("aten.add.Tensor", {scores, b_->Op("aten.t", {scores}), 1});
    const Ref weights = b_->Op("aten.softmax.int", {scores, -1, kNone});
    b_->Op("aten.matmul", {weights, b_->OneIn(3) ? Input(square) : b_->Pick({weights, scores})});
  }

 private:
  Ref Input(const Shape& shape) { return b_->Input(b_->Data(dtype_, shape)); }
  Ref Weight(const Shape& shape) { return b_->Constant(b_->Data(dtype_, shape)); }

  Ref Returned(Ref x) {
    b_->result()[x].is_returned = true;
    return x;
  }

  Ref Mask(int64_t keys) {
    const Shape shape = {b_->Flip() ? 1 : tokens_, keys};
    return b_->Flip() ? Input(shape)
                      : b_->Input(FillBetween(DType::kBool, shape, 0, 1, b_->Bits()));
  }

  Ref WeightsOf(Ref scores, double scale, std::optional<Ref> mask) {
    if (!b_->OneIn(4)) scores = b_->Op("aten.mul.Scalar", {scores, scale});
    if (b_->OneIn(6)) scores = b_->Op("aten.tanh", {scores});
    if (mask) {
      scores = b_->dtype(*mask) == DType::kBool
                   ? b_->Op("aten.masked_fill.Scalar", {scores, *mask, -HUGE_VAL})
                   : b_->Op("aten.add.Tensor", {scores, *mask, 1});
    }
    if (b_->OneIn(10)) Returned(scores);
    const int64_t axis = b_->OneIn(10) ? -2 : -1;
    if (b_->Flip()) return b_->Op("aten.softmax.int", {scores, axis, kNone});
    const Ref wide = b_->Op("aten.softmax.int", {scores, axis, ScalarTypeCode(DType::kF32)});
    return b_->Op("prims.convert_element_type", {wide, ScalarTypeCode(dtype_)});
  }

  Builder* b_;
  DType dtype_;
  int64_t tokens_;
};

}  // namespace

void WriteTransformerBlock(Builder& b) {
  TransformerBlock block(b);
  (block.*b.Pick({&TransformerBlock::Attention, &TransformerBlock::Attention,
                  &TransformerBlock::BlockProduct, &TransformerBlock::Expansion,
                  &TransformerBlock::FaintProduct, &TransformerBlock::SelfAttention,
                  &TransformerBlock::Attention, &TransformerBlock::BlockProduct}))();
}

}  // namespace difftest::fuzz
