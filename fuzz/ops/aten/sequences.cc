// ATen's attention, recurrent layers and Fourier transforms.

#include <algorithm>
#include <cmath>

#include "fuzz/ops/windows.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

// Visible or not, hidden by −∞ or by the lowest number, or any bias.
Ref AttentionMask(Builder& b, DType dtype, const Shape& shape, bool may_be_bool) {
  const Tensor is_visible = FillBetween(kU8, shape, 0, 3, b.Bits());
  if (may_be_bool && b.Flip()) return b.Input(Converted(is_visible, kBool));
  if (b.OneIn(3)) return b.Input(b.Data(dtype, shape));
  const double hidden = b.Flip() ? -HUGE_VAL : RangeOf(dtype).lowest;
  const Tensor mask(dtype, shape);
  for (int64_t i = 0; i < mask.size(); ++i) mask.Set(i, is_visible.At(i) != 0 ? 0 : hidden);
  return b.Input(mask);
}

void Attention(Builder& b) {
  const bool is_kernel = b.op() != "aten.scaled_dot_product_attention";
  Shape shape = {b.Between(1, 2), b.Pick({1, 2, 4, 6}), b.Size(9),
                 b.Size(std::min<int64_t>(b.budget() / 4, 65))};
  const std::optional<AttentionSizes> layer = MaybeAttentionOfLayer(b);
  if (layer) shape = {1, layer->heads, layer->queries, layer->depth};
  if (!is_kernel && b.OneIn(4)) shape.erase(shape.begin(), shape.begin() + b.Between(1, 2));
  Ref query = b.Self({kFloats, is_kernel ? 4 : 2, 4, false, false, shape});
  shape = b.shape(query);
  const DType dtype = b.dtype(query);
  Shape keys = shape;
  keys.end()[-2] = layer ? layer->keys : b.Size(b.budget() > 1000 ? 130 : 12);
  const bool shares_heads = shape.size() > 2 && shape.end()[-3] % 2 == 0 && b.OneIn(3);
  if (shares_heads) keys.end()[-3] /= 2;
  Shape values = keys;
  if (!is_kernel && b.OneIn(3)) values.back() = b.Size(9);
  Shape scores = shape;
  scores.back() = keys.end()[-2];
  if (b.Flip()) scores.erase(scores.begin(), scores.end() - 2);

  const bool is_causal = b.OneIn(3);
  const Operand mask =
      is_causal || b.OneIn(3) ? Operand() : AttentionMask(b, dtype, scores, !is_kernel);
  const Operand scale = b.OneIn(3) ? Operand(b.Pick({1.0, 0.3, 0.125})) : kNone;
  if (!is_kernel) {
    b.Emit({query, b.Other(dtype, keys), b.Other(dtype, values), mask, 0.0, is_causal, scale,
            shares_heads});
    return;
  }
  // That kernel takes for granted that rows are dense.
  query = b.Add("aten.clone", {query, 0}, dtype, shape);
  b.Emit({query, b.Input(b.Data(dtype, keys)), b.Input(b.Data(dtype, values)), 0.0, is_causal, mask,
          scale},
         2);
}

Generator Recurrent(int64_t gates) {
  return [gates](Builder& b) {
    const bool is_lstm = b.op() == "aten.lstm.input";
    const bool is_batch_first = b.Flip();
    const std::optional<Layer> layer = b.MaybeLayer(100, kModestLayer);
    const Ref x = b.Self({kFloats,
                          3,
                          3,
                          false,
                          false,
                          {b.Size(5), b.Size(5), layer ? layer->longest() : b.Size(9)}});
    const DType dtype = b.dtype(x);
    const int64_t layers = layer ? 1 : b.Pick({1, 1, 2});
    const int64_t directions = b.Pick({1, 1, 2});
    const int64_t size = layer ? SizeNear(b, 64) : b.Size(9);
    const int64_t outputs = is_lstm && size > 1 && b.OneIn(4) ? b.Between(1, size - 1) : size;
    const bool has_biases = !b.OneIn(3);
    Refs parameters;
    const auto add = [&](const Shape& shape) { parameters.push_back(b.Parameter(dtype, shape)); };
    for (int64_t i = 0; i < layers * directions; ++i) {
      add({gates * size, i < directions ? b.shape(x)[2] : directions * outputs});
      add({gates * size, outputs});
      for (int bias = 0; has_biases && bias < 2; ++bias) add({gates * size});
      if (outputs != size) add({outputs, size});
    }
    const auto state = [&](int64_t width) {
      return b.Other(dtype, {layers * directions, b.shape(x)[is_batch_first ? 0 : 1], width});
    };
    b.Emit({x, is_lstm ? Operand(Refs{state(outputs), state(size)}) : state(size), parameters,
            has_biases, layers, 0.0, false, directions == 2, is_batch_first},
           is_lstm ? 3 : 2);
  };
}

constexpr std::array kTransformed = {kF32, kF32, kF32, kF64};

Ints AxesOfTransform(Builder& b, int64_t rank) {
  Ints axes = b.Permutation(rank);
  axes.resize(b.Between(1, std::min<int64_t>(rank, 2)));
  return axes;
}

void Forward(Builder& b) {
  const Ref x = b.Self({kTransformed, 1, 3, false, false, b.Sizes(b.Between(1, 3), 17)});
  const Ref y = b.Emit({x, AxesOfTransform(b, b.rank(x)), b.Between(0, 2), b.Flip()});
  if (b.Flip()) b.Add("aten.view_as_real", {y}, b.dtype(x), {});
}

Ref Pairs(Builder& b, Shape shape) {
  shape.push_back(2);
  return b.Input(b.Data(b.Pick(kTransformed), shape));
}

Ref Complex(Builder& b, const Shape& shape) {
  const Ref pairs = Pairs(b, shape);
  return b.Add("aten.view_as_complex", {pairs}, b.dtype(pairs), b.shape(pairs));
}

void Backward(Builder& b) {
  Shape shape = b.Sizes(b.Between(1, 3), 17);
  const Ints axes = AxesOfTransform(b, std::ssize(shape));
  const int64_t length = shape[axes.back()];
  shape[axes.back()] = length / 2 + 1;
  b.Emit({Complex(b, shape), axes, b.Between(0, 2), length});
}

}  // namespace

OpTable AtenSequences() {
  using enum Role;
  const std::string layers =
      "input hx params has_biases num_layers dropout=0 train=0 bidirectional batch_first=0";
  return WithFreeStrides({
      {"aten._fft_c2r", "self dim normalization=0 last_dim_size", Backward, kAlone, 1},
      {"aten._fft_r2c", "self dim normalization=0 onesided", Forward, kAlone, 1},
      {"aten._scaled_dot_product_flash_attention_for_cpu",
       "query key value dropout_p=0 is_causal=0 attn_mask? scale?", Attention},
      {"aten.gru.input", layers, Recurrent(3)},
      {"aten.lstm.input", layers, Recurrent(4)},
      {"aten.rnn_relu.input", layers, Recurrent(1), kOther, 1},
      {"aten.rnn_tanh.input", layers, Recurrent(1), kOther, 1},
      {"aten.scaled_dot_product_attention",
       "query key value attn_mask? dropout_p=0 is_causal=0 scale? enable_gqa=0", Attention, kOther,
       6},
      {"aten.view_as_complex", "self", [](Builder& b) { b.Emit({Pairs(b, b.Sizes(2, 5))}); },
       kAlone, 1},
      {"aten.view_as_real", "self", [](Builder& b) { b.Emit({Complex(b, b.Sizes(2, 5))}); }, kAlone,
       1},
  });
}

}  // namespace difftest::fuzz
