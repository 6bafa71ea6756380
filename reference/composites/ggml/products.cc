// ggml's matrix products, with the conversion of their activations.

#include <cmath>

#include "reference/composites/ggml/node.h"
#include "reference/ggml_blocks.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference::ggml_ops {
namespace {

using Codes = GgmlKernel::Codes;

// Of each row of `x` with each row of `weights`. Several neighbouring matrices of `x` may share one
// of those.
at::Tensor RowByRow(const Node& n, const at::Tensor& weights, const at::Tensor& x) {
  Require(weights.size(3) == x.size(3) && x.size(0) % weights.size(0) == 0 &&
              x.size(1) % weights.size(1) == 0,
          "its matrices do not fit each other");
  if (weights.size(0) * weights.size(1) == 1) return n("linear", {x, weights[0][0]});
  const at::Tensor grouped =
      n.Reshape(x, {weights.size(0), x.size(0) / weights.size(0), weights.size(1), -1, x.size(3)});
  return n.Reshape(n("matmul", {grouped, weights.unsqueeze(1).transpose(3, 4)}),
                   {x.size(0), x.size(1), x.size(2), weights.size(2)});
}

// Where the codes cannot be told, each may be half a step off, and its step is rounded to f16.
at::Tensor WithAnyCodes(const Node& n, const at::Tensor& x, int64_t block) {
  const at::Tensor sizes = x.abs().to(at::kDouble).reshape({-1, block}).nan_to_num(0, 0);
  const double unit = UnitRoundoff(DType::kF16);
  const at::Tensor steps = sizes.amax(1, true) / 127;
  const at::Tensor lost = (steps * unit).clamp_min(FormatOf(DType::kF16).HalfUlp(0));
  const at::Tensor y = n("clone", {x});
  n.Allow(y, (steps / 2 + lost * sizes / steps).nan_to_num(0).view(x.sizes()));
  return y;
}

at::Tensor ProductOfBlocks(const Node& n, const at::Tensor& blocks, const at::Tensor& x) {
  const ggml::BlockType& type = *n.block_type();
  const Codes rounding = n.kernel().codes;
  Require(blocks.size(3) * type.size == x.size(3), "its matrices do not fit each other");
  if (rounding == Codes::kNone || rounding == Codes::kAny || !n.IsGiven(x)) {
    return RowByRow(n, Borrow(DecodeBlocks(type, Export(blocks))),
                    rounding == Codes::kNone ? x : WithAnyCodes(n, x, type.size));
  }
  const ScaledCodes weights = SplitBlocks(type, Export(blocks));
  const int64_t group =
      weights.offsets.defined() ? weights.codes.size() / weights.offsets.size() : type.size;
  const ScaledCodes activations = ConvertActivations(type.partner, rounding, Export(x), group);
  at::Tensor y = RowByRow(n, Borrow(weights.codes), Borrow(activations.codes));
  if (weights.offsets.defined())
    y = n("add.Tensor", {y, RowByRow(n, Borrow(weights.offsets), Borrow(activations.offsets))});
  // A tiny step times a tiny scale underflows, and is then multiplied by codes of up to 2¹⁹.
  const at::Tensor sizes = Borrow(activations.codes).abs();
  if (sizes.gt(0).logical_and(sizes.lt(0x1p-90)).any().item<bool>())
    n.Allow(y, y.new_full({}, static_cast<double>(x.size(3)) * 0x1p-130, at::kDouble));
  return y;
}

at::Tensor Product(const Node& n, const at::Tensor& weights, const at::Tensor& x) {
  if (n.kernel().sums_in_half && n.Whole("precision") != 0)
    throw UnsupportedError("it asks for sums in f32");
  if (n.block_type() != nullptr) return ProductOfBlocks(n, weights, x);
  Require(weights.is_floating_point() && weights.element_size() <= 4, "it takes f32, f16 or bf16");
  const at::ScalarType dtype = weights.scalar_type();
  return RowByRow(n, n.Through(weights, dtype),
                  n.kernel().narrows_floats ? n.Through(x, dtype) : x);
}

// Each row goes to the expert that its id names. Those that are not named are never decoded.
at::Tensor ProductById(const Node& n) {
  const at::Tensor experts = n.Source(0);
  const at::Tensor given = n.Indices(2, experts.size(1));
  const at::Tensor x = n.Floats(1);
  const Ints shape = {1, given.size(2), given.size(3), x.size(3)};
  Require(experts.size(0) == 1 && given.size(0) * given.size(1) * x.size(0) == 1 &&
              x.size(1) == given.size(2),
          "it takes ids for each token");
  if (!n.IsGiven(given)) throw UnsupportedError("the experts that it chooses are not known");
  const at::Tensor rows = n.Reshape(n.Tiled(x, shape).expand(shape), {1, 1, -1, x.size(3)});
  const at::Tensor ids = given.flatten();
  std::vector<at::Tensor> parts;
  for (int64_t expert = 0; expert < experts.size(1); ++expert) {
    const at::Tensor own = ids.eq(expert).nonzero().flatten();
    if (own.numel() == 0) continue;
    parts.push_back(Product(n, experts.narrow(1, expert, 1), n("index_select", {rows, 2, own})));
  }
  const at::Tensor places = ids.argsort(/*stable=*/true, 0, false).argsort();
  return n.Reshape(n("index_select", {n("cat", {parts, 2}), 2, places}),
                   {given.size(2), given.size(3), -1});
}

}  // namespace

Meanings Products() {
  return {{"mul_mat", [](const Node& n) { return Product(n, n.Source(0), n.Floats(1)); }},
          {"mul_mat_id", ProductById}};
}

}  // namespace difftest::reference::ggml_ops
