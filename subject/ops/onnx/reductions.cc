// Ops that work along axes.

#include "subject/blocks/reductions.h"

#include <algorithm>
#include <cmath>

#include "subject/blocks/movement.h"
#include "subject/blocks/statistics.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

// `reduce` keeps the axes. If there is nothing to reduce, the result is `of_none`.
Lowering Reducing(const std::function<View(const Formula&, const std::vector<int64_t>&)>& reduce,
                  double of_none) {
  return [=](const Arguments& in) {
    Graph& graph = in.graph();
    View x = in[0];
    const std::vector<int64_t> axes = in.Ints("axes");
    const bool keeps_axes = in.Flag("keepdims", true);
    if (in.Flag("noop_with_empty_axes") && axes.empty()) return x;
    std::vector<bool> is_reduced(x.rank(), axes.empty());
    for (const int64_t axis : axes) is_reduced[WrapAxis(axis, x.rank())] = true;
    Shape shape;
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      if (!is_reduced[axis] || keeps_axes) shape.push_back(is_reduced[axis] ? 1 : x.shape()[axis]);
    }
    if (x.layout.size() > 0)
      return graph.Reshape(graph.Cast(reduce({graph, x}, axes), x.dtype), shape);
    if (IsFloat(x.dtype)) return graph.Scalar(x.dtype, of_none).BroadcastTo(shape);
    if (SizeOf(x.dtype) == 8 && std::isinf(of_none))
      throw UnsupportedError("the engine has no extreme of no 64-bit integers");
    const Range range = RangeOf(x.dtype);
    const double whole = std::isnan(of_none) ? 0 : std::clamp(of_none, range.lowest, range.highest);
    return graph.Scalar(x.dtype, whole).BroadcastTo(shape);
  };
}

Lowering Plain(Reduction reduction, double of_none) {
  return Reducing(
      [=](const Formula& x, const auto& axes) { return x.Reduced(reduction, axes).view(); },
      of_none);
}

View MeanOver(const Formula& x, const std::vector<int64_t>& axes) {
  if (IsFloat(x.view().dtype)) return x.Reduced(Reduction::kMean, axes).view();
  const Formula sum = x.Reduced(Reduction::kSum, axes);
  const int64_t count = x.view().layout.size() / sum.view().layout.size();
  return sum("divide_toward_zero", static_cast<double>(count)).view();
}

Lowering IndexOfExtreme(bool is_largest) {
  return [=](const Arguments& in) {
    Graph& graph = in.graph();
    const size_t axis = in.Axis(in[0].rank(), 0);
    const bool takes_last = in.Flag("select_last_index");
    Formula index(graph, RankAlong(graph, takes_last ? Reverse(graph, in[0], axis) : in[0], axis, 1,
                                   {is_largest, true}));
    if (takes_last) index = index("neg") + static_cast<double>(in[0].shape()[axis] - 1);
    return in.Flag("keepdims", true) ? index.view() : index.view().Select(axis, 0);
  };
}

std::vector<View> TopK(const Arguments& in) {
  in.Ignore({"sorted"});  // It always sorts.
  const size_t axis = in.Axis(in[0].rank(), -1);
  const View indices = RankAlong(in.graph(), in[0], axis, in.Int(in.Has("k") ? "k" : "K", 0),
                                 {.largest_first = in.Flag("largest", true)});
  return {TakeAlong(in.graph(), in[0], axis, indices), indices};
}

Lowering Running(Reduction reduction) {
  return [=](const Arguments& in) {
    Graph& graph = in.graph();
    const View x = in[0];
    const size_t axis = in.Axis(x.rank(), 0);
    const auto in_order = [&](const View& y) {
      return in.Flag("reverse") ? Reverse(graph, y, axis) : y;
    };
    View y = in_order(x);
    if (in.Flag("exclusive")) {
      std::vector<Padding> shift(x.rank());
      shift[axis].before = 1;
      y = Pad(graph, y, shift, graph.Scalar(x.dtype, reduction == Reduction::kSum ? 0 : 1))
              .Slice(axis, 0, x.shape()[axis]);
    }
    return graph.Cast(in_order(ScanAlong(graph, y, axis, reduction)), x.dtype);
  };
}

// Before opset 13 these take the axis and all after it as one.
Lowering OverAxis(View (*function)(const Arguments&, const View&, size_t)) {
  return [=](const Arguments& in) {
    const View x = in[0];
    const size_t axis = in.Axis(x.rank(), in.opset() < 13 ? 1 : -1);
    const View rows = in.opset() < 13 ? MergeAxes(in.graph(), x, axis, x.rank() - axis) : x;
    return in.graph().Reshape(in.graph().Cast(function(in, rows, axis), x.dtype), x.shape());
  };
}

View Softmax(const Arguments& in, const View& x, size_t axis) {
  return SoftmaxAlong(in.graph(), x, axis);
}

View LogSoftmax(const Arguments& in, const View& x, size_t axis) {
  return in.Aten("log_softmax.int", {TracedTensor(x), static_cast<int64_t>(axis)});
}

View Hardmax(const Arguments& in, const View& x, size_t axis) {
  Graph& graph = in.graph();
  if (x.layout.size() == 0) return x;
  return graph.Map("eq", {RankAlong(graph, x, axis, 1, {}),
                          AlongAxis(graph, Counting(graph, x.shape()[axis]), axis, x.rank())});
}

}  // namespace

Table ReductionOps() {
  using enum Reduction;
  return {
      {"ArgMax", IndexOfExtreme(true)},
      {"ArgMin", IndexOfExtreme(false)},
      {"CumProd", Running(kProduct)},
      {"CumSum", Running(kSum)},
      {"Hardmax", OverAxis(Hardmax)},
      {"LogSoftmax", OverAxis(LogSoftmax)},
      {"ReduceLogSumExp",
       Reducing([](const Formula& x, const auto& axes) { return LogSumExp(x, axes).view(); },
                -HUGE_VAL)},
      {"ReduceMax", Plain(kMax, -HUGE_VAL)},
      {"ReduceMean", Reducing(MeanOver, NAN)},
      {"ReduceMin", Plain(kMin, HUGE_VAL)},
      {"ReduceProd", Plain(kProduct, 1)},
      {"ReduceSum", Plain(kSum, 0)},
      {"Softmax", OverAxis(Softmax)},
      {"TopK", TopK},
  };
}

}  // namespace difftest::subject::onnx
