// Ops that are a convolution, a product or a sum in another guise.

#include <ATen/ops/arange.h>

#include "reference/definitions/definitions.h"

namespace difftest::reference {
namespace {

Ints PerSide(const c10::IValue& list, int64_t count) {
  const Ints given = list.toIntVector();
  return std::ssize(given) == count ? given : Ints(count, given.at(0));
}

// (input, filter, bias, stride, padding, ...): then (dilation, groups), or else (output_padding,
// groups, dilation).
Definition Convolution(bool is_transposed) {
  return [is_transposed](const Composer& c) -> Stack {
    at::Tensor x = c.At(0).toTensor();
    const at::Tensor filter = c.At(1).toTensor();
    const int64_t count = filter.dim() - 2;
    const bool has_batch = x.dim() == filter.dim();
    // That one has a rule of its own.
    if (has_batch && count == 2 && !is_transposed && !c.At(4).isString()) return {};
    if (!has_batch) x = x.unsqueeze(0);
    const Ints dilation = PerSide(c.At(is_transposed ? 7 : 5), count);
    Ints padding = c.At(4).isString() ? Ints(count) : PerSide(c.At(4), count);
    if (c.At(4).isString() && c.At(4).toStringRef() == "same") {
      Ints odd;
      for (int64_t i = count - 1; i >= 0; --i) {
        const int64_t total = dilation[i] * (filter.size(2 + i) - 1);
        padding[i] = total / 2;
        odd.insert(odd.end(), {0, total % 2});
      }
      x = c("constant_pad_nd", {x, odd});
    }
    const at::Tensor y =
        c("convolution",
          {x, filter, c.At(2), PerSide(c.At(3), count), padding, dilation, is_transposed,
           is_transposed ? PerSide(c.At(5), count) : Ints(count), c.At(6)});
    return {has_batch ? y : y.squeeze(0)};
  };
}

at::Tensor Outer(const Composer& c) {
  return c("mul.Tensor", {c.At(0).toTensor().unsqueeze(1), c.At(1)});
}

// (self, order, axis, prepend, append)
Stack Differences(const Composer& c) {
  const int64_t axis = c.At(2).toInt();
  if (c.At(1).toInt() == 0) return {c.At(0)};
  std::vector<at::Tensor> parts;
  for (const size_t i : {3, 0, 4}) {
    if (c.HasAt(i)) parts.push_back(c.At(i).toTensor());
  }
  at::Tensor y = c("cat", {parts, axis});
  for (int64_t order = 0; order < c.At(1).toInt() && y.size(axis) > 0; ++order)
    y = c(y.scalar_type() == at::kBool ? "ne.Tensor" : "sub.Tensor",
          {y.slice(axis, 1), y.slice(axis, 0, -1)});
  return {y};
}

// (table, indices, offsets, _, mode, _, factors, include_last_offset, padding_idx)
at::Tensor EmbeddingBag(const Composer& c) {
  const at::Tensor table = c.TermsAt(0);
  const at::Tensor indices = c.At(1).toTensor().to(at::kLong);
  const at::Tensor offsets = c.At(2).toTensor();
  const int64_t count = offsets.numel() - (c.At(7).toBool() ? 1 : 0);
  const at::Tensor bags = at::arange(indices.numel()).unsqueeze(1).ge(offsets).sum(1) - 1;
  const at::Tensor places = bags.lt(count)
                                .logical_and(indices.ne(c.HasAt(8) ? c.At(8).toInt() : -1))
                                .nonzero()
                                .squeeze(1);
  at::Tensor rows = c("index_select", {table, 0, indices.index_select(0, places)});
  if (c.HasAt(6))
    rows = c("mul.Tensor", {rows, c("index_select", {c.TermsAt(6), 0, places}).unsqueeze(1)});
  const at::Tensor y =
      c("scatter_reduce.two", {table.new_zeros({count, table.size(1)}), 0,
                               bags.index_select(0, places).unsqueeze(1).expand_as(rows), rows,
                               std::array{"sum", "mean", "amax"}.at(c.At(4).toInt()), false});
  return c.Cast(y, c.At(0).toTensor().scalar_type());
}

// One product, whose sum runs over the batch too.
at::Tensor SummedBatch(const Composer& c) {
  const at::Tensor a = c.At(1).toTensor();
  const at::Tensor b = c.At(2).toTensor();
  const int64_t depth = a.size(0) * a.size(2);
  return c("addmm", {c.At(0), c.Reshape(a.transpose(0, 1), {a.size(1), depth}),
                     c.Reshape(b, {depth, b.size(2)}), c.At(3), c.At(4)});
}

// (self, a, b, beta, alpha). It has a rule of its own, unless its steps may be stored.
Stack ScaledProduct(const Composer& c) {
  const auto is = [&](size_t i, double number) { return c.At(i).toScalar().toDouble() == number; };
  if (!c.context().stores_steps || !c.At(1).toTensor().is_floating_point() || is(4, 0) ||
      (is(3, 1) && is(4, 1)))
    return {};
  const auto scaled = [&](const at::Tensor& x, size_t i) {
    return is(i, 1) ? x : c("mul.Scalar", {x, c.At(i)});
  };
  const at::Tensor y = scaled(c("matmul", {c.At(1), c.At(2)}), 4);
  return {is(3, 0) ? y : c("add.Tensor", {y, scaled(c.At(0).toTensor(), 3)})};
}

}  // namespace

CompositeTable LayerDefinitions() {
  return {
      {"_embedding_bag", EmbeddingBag},
      {"addbmm", SummedBatch},
      {"addmm", ScaledProduct},
      {"baddbmm", ScaledProduct},
      {"conv1d", Convolution(false)},
      {"conv2d", Convolution(false)},
      {"conv3d", Convolution(false)},
      {"conv_transpose1d", Convolution(true)},
      {"conv_transpose2d", Convolution(true)},
      {"conv_transpose3d", Convolution(true)},
      {"diff", Differences},
      {"embedding_bag", EmbeddingBag},
      {"outer", Outer},
  };
}

}  // namespace difftest::reference
