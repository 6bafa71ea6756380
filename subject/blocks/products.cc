#include "subject/blocks/products.h"

#include "ir/format.h"

namespace difftest::subject {
namespace {

struct Types {
  DType sum;
  DType result;
};

Types TypesOf(const View& a, const Epilogue& epilogue, bool has_addend) {
  if (epilogue.codes) return {DType::kI32, DType::kI32};
  return {IsHalf(a.dtype) && !has_addend ? a.dtype : ComputeType(a.dtype), a.dtype};
}

View Finish(Graph& graph, const View& sum, const std::optional<View>& addend, DType dtype) {
  return addend ? graph.Map("add", {sum, addend->BroadcastTo(sum.shape())}, dtype)
                : graph.Cast(sum, dtype);
}

View AddMatMul(Graph& graph, const View& a, const View& b, const MatMul& op, DType dtype) {
  Require(a.rank() > 0 && b.rank() > 0, "an operand has no axes");
  if (a.rank() == 1) {
    const View y = AddMatMul(graph, a.Unsqueeze(0), b, op, dtype);
    return y.Select(y.rank() - (b.rank() == 1 ? 1 : 2), 0);
  }
  if (b.rank() == 1) {
    const View y = AddMatMul(graph, a, b.Unsqueeze(1), op, dtype);
    return y.Select(y.rank() - 1, 0);
  }
  const int64_t rows = a.shape()[a.rank() - 2];
  const int64_t depth = a.shape().back();
  const int64_t columns = b.shape().back();
  Require(depth == b.shape()[b.rank() - 2],
          Format("{} and {} cannot be multiplied", ToString(a.shape()), ToString(b.shape())));

  const Shape batch = BroadcastShapes({a.shape().begin(), a.shape().end() - 2},
                                      {b.shape().begin(), b.shape().end() - 2});
  const auto batched = [&](int64_t height, int64_t width) {
    Shape shape = batch;
    shape.insert(shape.end(), {height, width});
    return shape;
  };
  return graph.Add(op,
                   {a.BroadcastTo(batched(rows, depth)),
                    b.rank() > 2 ? b.BroadcastTo(batched(depth, columns)) : b},
                   dtype, batched(rows, columns));
}

}  // namespace

View Convolve(Graph& graph, const View& image, const View& filter, const Convolution& op,
              const std::optional<View>& bias) {
  if (image.shape()[1] == 0)
    throw UnsupportedError("the engine convolves no image without channels");
  const int64_t channels = filter.shape()[0];
  Require(op.groups > 0 && channels % op.groups == 0, "the groups do not divide the filters");
  Require(image.shape()[1] == filter.shape()[1] * op.groups,
          Format("the filter needs {} channels and the input has {}", filter.shape()[1] * op.groups,
                 image.shape()[1]));

  Shape shape = {image.shape()[0], 0, 0, channels};
  for (size_t i = 0; i < 2; ++i) {
    Require(op.stride.at(i) > 0 && op.dilation.at(i) > 0, "a stride or a dilation is 0");
    const int64_t size = image.shape()[2 + i] + op.padding.at(i).before + op.padding.at(i).after;
    const int64_t reach = (filter.shape()[2 + i] - 1) * op.dilation.at(i) + 1;
    Require(reach > 0 && reach <= size, "the filter is empty or larger than the padded input");
    shape[1 + i] = (size - reach) / op.stride.at(i) + 1;
  }
  Require(!bias || bias->shape() == Shape{channels}, "the bias has the wrong length");
  const Types types = TypesOf(image, op.epilogue, bias.has_value());
  return Finish(graph, graph.Add(op, {image.Permute({0, 2, 3, 1}), filter}, types.sum, shape), bias,
                types.result);
}

View Multiply(Graph& graph, const View& a, const View& b, const std::optional<View>& addend,
              const MatMul& op) {
  const Types types = TypesOf(a, op.epilogue, addend.has_value());
  return Finish(graph, AddMatMul(graph, a, b, op, types.sum), addend, types.result);
}

View MultiplyWide(Graph& graph, const View& a, const View& b) {
  return AddMatMul(graph, a, b, {}, ComputeType(a.dtype));
}

Codes WithKernelSigns(Graph& graph, View& a, View& b, Codes codes) {
  constexpr int32_t kShift = 128;
  if (a.dtype == DType::kI8) {
    a = graph.Map("add", {a, graph.Scalar(DType::kF32, kShift)}, DType::kF32, DType::kU8);
    codes.zero_point += kShift;
  }
  if (b.dtype == DType::kU8) {
    b = graph.Map("sub", {b, graph.Scalar(DType::kF32, kShift)}, DType::kF32, DType::kI8);
    for (int32_t& zero_point : codes.weight_zero_points) zero_point -= kShift;
  }
  return codes;
}

}  // namespace difftest::subject
