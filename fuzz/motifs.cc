#include "fuzz/motifs.h"

namespace difftest::fuzz {
namespace {

// All its axes are of one size, so that an op along the wrong one still fits.
class Motif {
 public:
  explicit Motif(Builder& builder)
      : b_(&builder),
        rank_(builder.Between(2, 3)),
        size_(builder.Pick({2, 3, 4, 8, 17})),
        axis_(builder.OneIn(5) ? builder.Axis(rank_) : -1),
        keeps_axis_(!builder.OneIn(3)),
        x_(builder.Input(builder.Data(DType::kF32, Shape(rank_, size_)))) {}

  void LayerNorm() { Affine(Normalized(b_->Op("aten.sub.Tensor", {x_, Mean(x_), 1}))); }

  void RmsNorm() { Affine(Normalized(x_)); }

  void Softmax() {
    const Ref largest = b_->Op("aten.amax", {x_, Ints{axis_}, keeps_axis_});
    const Ref powers = b_->Op("aten.exp", {b_->Op("aten.sub.Tensor", {x_, largest, 1})});
    b_->Op("aten.div.Tensor",
           {powers, b_->Op("aten.sum.dim_IntList", {powers, Ints{axis_}, keeps_axis_})});
  }

  void TanhGelu() {
    const Ref cube = b_->Op("aten.pow.Tensor_Scalar", {x_, Usually(3, 2)});
    const Ref inner = b_->Op("aten.add.Tensor", {x_, Times(cube, Usually(0.044715, 0.05)), 1});
    const Ref curve = b_->Op("aten.tanh", {Times(inner, Usually(0.7978845608028654, 0.75))});
    b_->Op("aten.mul.Tensor",
           {Times(x_, 0.5), b_->Op("aten.add.Scalar", {curve, Usually(1, 2), 1})});
  }

  void ScaledProduct() {
    Ints order = b_->Permutation(rank_);
    const Ref product = b_->Op("aten.matmul", {b_->Op("aten.permute", {x_, order}), Weight(2)});
    const Ref scaled = b_->Flip() ? product : Times(product, 0.125);
    b_->Op("aten.add.Tensor", {scaled, Weight(b_->Between(1, 2)), 1});
  }

  // Only scales along the result's columns can be applied after the sums.
  void QuantizedProduct() {
    const int64_t i8 = ScalarTypeCode(DType::kI8);
    const auto per_tensor = [&](const std::string& verb, Ref x) {
      return b_->Op("quantized_decomposed." + verb + "_per_tensor", {x, 0.05, 3, -128, 127, i8});
    };
    const auto between = [&](DType dtype, int64_t rank, int64_t least, int64_t most) {
      return b_->Constant(FillBetween(dtype, Shape(rank, size_), least, most, b_->Bits()));
    };
    const Ref x = per_tensor("dequantize", per_tensor("quantize", x_));
    const Ref weight = b_->Op("quantized_decomposed.dequantize_per_channel",
                              {between(DType::kI8, 2, -128, 127), between(DType::kF32, 1, 1, 9),
                               between(DType::kI64, 1, -3, 3), b_->Between(0, 1), -128, 127, i8});
    b_->Op(b_->Pick({"aten.linear", "aten.matmul"}), {x, weight});
  }

  void Casts() {
    for (int64_t left = b_->Between(2, 3); left > 0; --left)
      x_ = b_->Op("prims.convert_element_type",
                  {x_, ScalarTypeCode(b_->Pick(dtypes::kNumbersAndBool))});
  }

 private:
  double Usually(double usual, double other) { return b_->OneIn(8) ? other : usual; }
  Ref Weight(int64_t rank) { return b_->Constant(b_->Data(DType::kF32, Shape(rank, size_))); }
  Ref Times(Ref x, double factor) { return b_->Op("aten.mul.Scalar", {x, factor}); }
  Ref Mean(Ref x) { return b_->Op("aten.mean.dim", {x, Ints{axis_}, keeps_axis_}); }

  Ref Normalized(Ref x) {
    const Ref variance = Mean(b_->Op("aten.pow.Tensor_Scalar", {x, Usually(2, 4)}));
    const Ref padded = b_->Op("aten.add.Scalar", {variance, Usually(1e-5, 0.1), 1});
    return b_->OneIn(4) ? b_->Op("aten.mul.Tensor", {x, b_->Op("aten.rsqrt", {padded})})
                        : b_->Op("aten.div.Tensor", {x, b_->Op("aten.sqrt", {padded})});
  }

  void Affine(Ref x) {
    if (b_->OneIn(10)) x = b_->Op("aten.mul.Tensor", {x, b_->Op("aten.select.int", {x, 0, 0})});
    const Ref scaled = b_->Op("aten.mul.Tensor", {x, Weight(b_->OneIn(8) ? 2 : 1)});
    if (!b_->OneIn(4)) b_->Op("aten.add.Tensor", {scaled, Weight(1), 1});
  }

  Builder* b_;
  int64_t rank_;
  int64_t size_;
  int64_t axis_;
  bool keeps_axis_;
  Ref x_;
};

}  // namespace

void WriteMotif(Builder& b) {
  Motif motif(b);
  (motif.*b.Pick({&Motif::LayerNorm, &Motif::RmsNorm, &Motif::Softmax, &Motif::TanhGelu,
                  &Motif::ScaledProduct, &Motif::Casts}))();
}

void WriteQuantizedProduct(Builder& b) { Motif(b).QuantizedProduct(); }

}  // namespace difftest::fuzz
