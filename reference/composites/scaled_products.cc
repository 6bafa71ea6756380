// Products of float8 or float4 codes, with a scale for the tensor, for each row or for each block.
// LibTorch's CPU has only the first two.

#include <algorithm>

#include "ir/format.h"
#include "reference/composites/composer.h"
#include "reference/interpreter/results.h"

namespace difftest::reference {
namespace {

// By PyTorch's numbers for ScalingType.
enum class Recipe : uint8_t { kTensor, kRow, k1x16, k1x32, k1x128, k128x128 };

constexpr int64_t kWideBlock = 128;

int64_t BlocksIn(int64_t size, int64_t block) { return (size + block - 1) / block; }

// One side of the product, with the sum along its rows.
class Factor {
 public:
  // A byte holds two float4 codes, the first in its low half.
  Factor(const Composer& c, const at::Tensor& codes) : c_(&c), values_(codes) {
    if (codes.scalar_type() == at::kByte) {
      const Tensor table(DType::kF8E4M3Fn, {16});
      for (uint8_t code = 0; code < 16; ++code) table.Set(code, Decode(formats::kE2M1, code));
      const at::Tensor whole = c.Cast(codes, at::kLong);
      const std::vector halves = {c("bitwise_and.Scalar", {whole, 15}),
                                  c("__rshift__.Scalar", {whole, 4})};
      const at::Tensor picked =
          c("index_select", {Borrow(table), 0, c.Reshape(c("stack", {halves, -1}), {-1})});
      values_ = c.Reshape(picked, {codes.size(0), 2 * codes.size(1)});
    }
    Expect(c10::isFloat8Type(values_.scalar_type()), "its factors must be float8 or packed float4");
    values_ = c.Cast(values_, at::kFloat);
  }

  int64_t rows() const { return values_.size(0); }
  int64_t depth() const { return values_.size(1); }
  const at::Tensor& values() const { return values_; }
  // Those that the sum is multiplied by. Each is a column, or one number.
  const std::vector<at::Tensor>& outer_scales() const { return outer_scales_; }

  // cuBLAS keeps the scales of small blocks in tiles of 128 rows and 4 blocks.
  int64_t SwizzledSize(int64_t block) const {
    return BlocksIn(rows(), kWideBlock) * BlocksIn(depth(), 4 * block) * 4 * kWideBlock;
  }

  // Unless it is swizzled, `given` has a row for each row, or for each block of rows.
  void Scale(const at::Tensor& given, Recipe recipe, bool is_swizzled) {
    const Composer& c = *c_;
    at::Tensor scales = c.Cast(given, at::kFloat);
    if (recipe <= Recipe::kRow) {
      Expect(scales.numel() == (recipe == Recipe::kRow ? rows() : 1), "a scale has the wrong size");
      return outer_scales_.push_back(c.Reshape(scales, {scales.numel(), 1}));
    }
    const int64_t block =
        std::array<int64_t, 4>{16, 32, kWideBlock, kWideBlock}.at(static_cast<size_t>(recipe) - 2);
    const int64_t blocks = BlocksIn(depth(), block);
    if (is_swizzled) {
      Expect(scales.numel() == SwizzledSize(block), "the swizzled scales do not fit the blocks");
      const int64_t across = BlocksIn(blocks, 4);
      scales =
          c.Reshape(c.Reshape(scales, {-1, across, 32, 4, 4}).transpose(1, 3), {-1, 4 * across});
    } else if (recipe == Recipe::k128x128) {
      Expect(scales.dim() == 2 && scales.size(0) == BlocksIn(rows(), block) &&
                 scales.size(1) >= blocks && scales.size(1) <= 4 * BlocksIn(blocks, 4),
             "the scales do not fit the blocks");
      scales = c("repeat_interleave.self_int", {scales, block, 0});
    } else {
      Expect(scales.numel() == rows() * blocks, "the scales do not fit the blocks");
      scales = c.Reshape(scales, {rows(), blocks});
    }
    const at::Tensor each = c("repeat_interleave.self_int", {scales.slice(0, 0, rows()), block, 1});
    values_ = c("mul.Tensor", {values_, each.slice(1, 0, depth())});
  }

  // The first form of the op leaves the recipe to be told from the scales.
  void ScaleAsShaped(const at::Tensor& scales) {
    if (c10::isFloat8Type(scales.scalar_type())) {
      const bool is_mx = scales.scalar_type() == at::kFloat8_e8m0fnu;
      return Scale(scales, is_mx ? Recipe::k1x32 : Recipe::k1x16,
                   scales.numel() == SwizzledSize(is_mx ? 32 : 16));
    }
    if (scales.numel() == 1) return Scale(scales, Recipe::kTensor, false);
    Expect(scales.dim() == 2, "scales by row or by block need two axes");
    if (scales.size(0) != rows()) return Scale(scales, Recipe::k128x128, false);
    Scale(scales, scales.size(1) == 1 ? Recipe::kRow : Recipe::k1x128, false);
  }

  void ScaleAsTold(const c10::IValue& scales, const c10::IValue& recipes,
                   const c10::IValue& swizzles) {
    const std::vector<at::Tensor> tensors = TensorsIn({scales});
    Expect(recipes.toListRef().size() == tensors.size(), "each scale needs a recipe");
    for (size_t i = 0; i < tensors.size(); ++i) {
      const int64_t number = recipes.toListRef()[i].toInt();
      const int64_t swizzle = i < swizzles.toListRef().size() ? swizzles.toListRef()[i].toInt() : 0;
      if (number < 0 || number > static_cast<int64_t>(Recipe::k128x128) || swizzle < 0 ||
          swizzle > 1)
        throw UnsupportedError(
            Format("the reference lacks recipe {} with swizzle {}", number, swizzle));
      const auto recipe = static_cast<Recipe>(number);
      Scale(recipe == Recipe::k128x128 ? tensors[i].t() : tensors[i], recipe, swizzle == 1);
    }
  }

 private:
  const Composer* c_;
  at::Tensor values_;
  std::vector<at::Tensor> outer_scales_;
};

std::pair<Factor, Factor> FactorsOf(const Composer& c) {
  const at::Tensor a = c.At(0).toTensor();
  const at::Tensor b = c.At(1).toTensor();
  Expect(a.dim() == 2 && b.dim() == 2, "its factors must be matrices");
  return {Factor(c, a), Factor(c, b.t())};
}

at::Tensor Product(const Composer& c, const Factor& a, const Factor& b, size_t bias, size_t dtype) {
  at::Tensor y = c("mm", {a.values(), b.values().t()});
  for (const at::Tensor& scales : a.outer_scales()) y = c("mul.Tensor", {y, scales});
  for (const at::Tensor& scales : b.outer_scales()) y = c("mul.Tensor", {y, scales.t()});
  if (c.HasAt(bias)) y = c("add.Tensor", {y, c.Reshape(c.WideAt(bias), {b.rows()})});
  const at::ScalarType type =
      c.HasAt(dtype) ? c.At(dtype).toScalarType() : c.At(0).toTensor().scalar_type();
  Expect(c10::isFloatingType(type), "its result must be a float");
  return c.Cast(y, type);
}

// (a, b, scale_a, scale_b, bias, scale_result, out_dtype, use_fast_accum)
at::Tensor ScaledProduct(const Composer& c) {
  auto [a, b] = FactorsOf(c);
  a.ScaleAsShaped(c.At(2).toTensor());
  const at::Tensor of_b = c.At(3).toTensor();
  b.ScaleAsShaped(c10::isFloat8Type(of_b.scalar_type()) ? of_b : of_b.t());
  at::Tensor y = Product(c, a, b, 4, 6);
  if (c.HasAt(5) && c10::isFloat8Type(y.scalar_type()) &&
      c.At(5).toTensor().ne(1).any().item<bool>())
    throw UnsupportedError("PyTorch's CPU divides by scale_result, and CUDA multiplies by it");
  return y;
}

// (a, b, then for each its scales, recipes and swizzles, bias, out_dtype, contraction_dim, …)
at::Tensor ScaledProductByRecipe(const Composer& c) {
  auto [a, b] = FactorsOf(c);
  if (c.HasAt(10) && !c.At(10).toListRef().empty() &&
      (c.At(10).toListRef()[0].toInt() % 2 == 0 || c.At(10).toListRef().back().toInt() % 2 != 0))
    throw UnsupportedError("the reference contracts only the inner axes");
  a.ScaleAsTold(c.At(2), c.At(3), c.At(4));
  b.ScaleAsTold(c.At(5), c.At(6), c.At(7));
  return Product(c, a, b, 8, 9);
}

}  // namespace

CompositeTable ScaledProducts() {
  return {{"aten._scaled_mm", ScaledProduct}, {"aten._scaled_mm_v2", ScaledProductByRecipe}};
}

}  // namespace difftest::reference
