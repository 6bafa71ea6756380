// A convolution's gradients are convolutions too, and so have their bounds and their trades.

#include "reference/definitions/definitions.h"

namespace difftest::reference {
namespace {

// (grad_output, input, weight, bias_sizes, stride, padding, dilation, transposed, output_padding,
// groups, output_mask)
class ConvolutionGradients {
 public:
  explicit ConvolutionGradients(const Composer& c)
      : c_(&c), given_(c.WideAt(0)), input_(c.At(1).toTensor()), weight_(c.At(2).toTensor()) {}

  at::Tensor OfInput() const {
    const Ints stride = PerSide(4);
    Ints rest(sides());
    for (size_t i = 0; i < rest.size() && !is_transposed(); ++i) {
      const auto axis = static_cast<int64_t>(2 + i);
      rest[i] =
          (input_.size(axis) + 2 * PerSide(5)[i] - PerSide(6)[i] * (weight_.size(axis) - 1) - 1) %
          stride[i];
    }
    return CutTo(input_, (*c_)("convolution", {given_,
                                               c_->Widen(weight_),
                                               {},
                                               stride,
                                               PerSide(5),
                                               PerSide(6),
                                               !is_transposed(),
                                               rest,
                                               groups()}));
  }

  // The batch is summed as channels are, and strides and dilations change places.
  at::Tensor OfWeight() const {
    const at::Tensor pixels = is_transposed() ? given_ : c_->Widen(input_);
    const at::Tensor taps = is_transposed() ? c_->Widen(input_) : given_;
    Ints shape = pixels.sizes().vec();
    shape[0] = pixels.size(1) / groups();
    shape[1] = groups() * pixels.size(0);
    const at::Tensor by_channel =
        c_->Reshape(pixels.unflatten(1, {groups(), -1}).transpose(0, 2), shape);
    return CutTo(weight_, (*c_)("convolution", {by_channel,
                                                taps.transpose(0, 1),
                                                {},
                                                PerSide(6),
                                                PerSide(5),
                                                PerSide(4),
                                                false,
                                                Ints(sides()),
                                                groups()})
                              .transpose(0, 1));
  }

  at::Tensor OfBias() const {
    return (*c_)("sum.dim_IntList",
                 {c_->Reshape(given_.transpose(0, 1), {given_.size(1), -1}), Ints{1}});
  }

 private:
  size_t sides() const { return weight_.dim() - 2; }
  bool is_transposed() const { return c_->At(7).toBool(); }
  int64_t groups() const { return c_->At(9).toInt(); }

  Ints PerSide(size_t argument) const {
    Ints list = c_->At(argument).toIntVector();
    list.resize(sides(), list.at(0));
    return list;
  }

  // Pixels that no whole window reaches make it longer.
  static at::Tensor CutTo(const at::Tensor& like, at::Tensor x) {
    for (int64_t axis = 2; axis < like.dim(); ++axis) x = x.slice(axis, 0, like.size(axis));
    return x;
  }

  const Composer* c_;
  at::Tensor given_;
  at::Tensor input_;
  at::Tensor weight_;
};

Stack OfConvolution(const Composer& c) {
  const at::Tensor given = c.At(0).toTensor();
  if (given.numel() == 0 || c.At(1).toTensor().numel() == 0 || !given.is_floating_point())
    return {};
  const ConvolutionGradients gradients(c);
  Stack results;
  for (const auto gradient : {&ConvolutionGradients::OfInput, &ConvolutionGradients::OfWeight,
                              &ConvolutionGradients::OfBias}) {
    const bool is_wanted = c.At(10).toListRef()[results.size()].toBool();
    results.emplace_back(is_wanted ? c.Cast((gradients.*gradient)(), given.scalar_type())
                                   : given.new_empty({0}));
  }
  return results;
}

}  // namespace

CompositeTable GradientDefinitions() { return {{"convolution_backward", OfConvolution}}; }

}  // namespace difftest::reference
