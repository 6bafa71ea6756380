// ONNX's ops on sound and on boxes.

#include "fuzz/builder.h"

namespace difftest::fuzz {
namespace {

using namespace dtypes;

Ref Whole(Builder& b, int64_t x) {
  return b.Constant(Tensor::Full(kI64, {}, static_cast<double>(x)));
}

void Transform(Builder& b) {
  const bool is_inverse = b.Flip();
  const bool is_onesided = b.Flip();
  Shape shape = b.Sizes(b.Between(2, 3), 3);
  const int64_t axis = b.Between(0, std::ssize(shape) - 1);
  shape[axis] = 1 + b.Size(40);
  const int64_t parts_of_half = is_inverse ? 2 : 1;
  shape.push_back(is_onesided ? parts_of_half : b.Between(1, 2));
  b.Emit({b.Other(b.Pick({kF32, kF32, kF64}), shape), b.Maybe(Whole(b, b.Size(40))),
          Whole(b, b.Spelled(axis, std::ssize(shape))), int64_t{is_inverse ? 1 : 0},
          int64_t{is_onesided ? 1 : 0}});
}

void Frames(Builder& b) {
  const DType dtype = b.Pick({kF32, kF32, kF64});
  const int64_t length = b.Size(32);
  const int64_t parts = b.Between(1, 2);
  const bool has_window = b.Flip();
  b.Emit({b.Other(dtype, {b.Size(2), length + b.Between(0, 40), parts}), Whole(b, b.Size(length)),
          has_window ? Operand(b.Parameter(dtype, {length})) : kNone,
          has_window && b.Flip() ? kNone : Operand(Whole(b, length)),
          parts == 1 ? b.Between(0, 1) : int64_t{0}});
}

void Boxes(Builder& b) {
  const Shape shape = {b.Size(2), b.Size(3), b.Size(12)};
  const bool has_centers = b.Flip();
  const Tensor boxes(kF32, {shape[0], shape[2], 4});
  for (int64_t i = 0; i < boxes.size(); ++i) boxes.Set(i, static_cast<double>(b.Between(1, 9)));
  const auto real = [&](double x) { return b.Constant(Tensor::Full(kF32, {1}, x)); };
  b.Emit({b.Input(boxes), b.Other(kF32, shape),
          b.Constant(Tensor::Full(kI64, {1}, static_cast<double>(b.Size(6)))),
          real(b.Pick({0.013, 0.31, 0.61})), b.Maybe(real(0.1)), int64_t{has_centers ? 1 : 0}});
}

}  // namespace

OpTable OnnxSignals() {
  using enum Role;
  return WithPrefix(
      "onnx.",
      {
          {"DFT", "input dft_length? axis inverse=0 onesided=0", Transform, kAlone, 1},
          {"NonMaxSuppression",
           "boxes scores max_output_boxes_per_class iou_threshold score_threshold? "
           "center_point_box=0",
           Boxes, kAlone, 1},
          {"STFT", "signal frame_step window? frame_length? onesided=1", Frames, kAlone, 1},
      });
}

}  // namespace difftest::fuzz
