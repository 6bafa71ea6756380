// States matrix products and convolutions as GEMM problems.

#include "subject/kernels/depthwise.h"
#include "subject/kernels/gemm.h"
#include "subject/kernels/winograd.h"

namespace difftest::subject {
namespace {

// Axes [first, last) alone, from offset 0.
Layout AxesOf(const Layout& layout, size_t first, size_t last) {
  Axes axes = IdentityOrder(last);
  std::erase_if(axes, [&](size_t axis) { return axis < first; });
  Layout part = layout.Permute(axes);
  part.offset = 0;
  return part;
}

std::vector<Span> SpansOf(const std::vector<int64_t>& offsets) {
  std::vector<Span> spans;
  for (const int64_t offset : offsets) {
    if (spans.empty() || spans.back().offset + spans.back().length != offset)
      spans.push_back({offset});
    ++spans.back().length;
  }
  return spans;
}

Kernel PlanProblem(GemmProblem problem, const Epilogue& epilogue, const Node& node,
                   const PlanContext& context) {
  if (epilogue.codes)
    return PlanCodeGemm(std::move(problem), *epilogue.codes, epilogue, node, context);
  if (ComputeType(node.inputs[0].dtype) != DType::kF32)
    return PlanWideGemm(std::move(problem), node);
  if (ReadsTransposed(node))
    return PlanTransposedGemm(std::move(problem), epilogue, node, context.target);
  const std::optional<PairTiles> pairs = PairTilesFor(context.target);
  if (pairs && node.inputs[0].dtype == DType::kBF16 && node.inputs[1].dtype == DType::kBF16 &&
      problem.b_rows.size() % 2 == 0)
    return PlanPairGemm(std::move(problem), *pairs, epilogue, node, context);
  return PlanGemm(std::move(problem), epilogue, node, context);
}

}  // namespace

Kernel Plan(const MatMul& op, const Node& node, const PlanContext& context) {
  const Layout& a = node.inputs[0].layout;
  const Layout& b = node.inputs[1].layout;
  // If there is only one B, the whole batch is rows of one product.
  const size_t batch_axes = b.rank() - 2;
  GemmProblem problem = {.groups = {},
                         .a_rows = AxesOf(a, batch_axes, a.rank() - 1),
                         .spans = {{0, a.shape.back()}},
                         .b_rows = Offsets(AxesOf(b, batch_axes, batch_axes + 1)),
                         .b_column_stride = b.strides.back(),
                         .columns = b.shape.back(),
                         .out_stride = b.shape.back()};
  const std::vector<int64_t> a_items = Offsets(AxesOf(a, 0, batch_axes));
  const std::vector<int64_t> b_items = Offsets(AxesOf(b, 0, batch_axes));
  for (int64_t i = 0; i < std::ssize(a_items); ++i) {
    problem.groups.push_back(
        {.a = a.offset + a_items[i], .b = b.offset + b_items[i], .row = i * problem.a_rows.size()});
  }
  return PlanProblem(std::move(problem), op.epilogue, node, context);
}

Kernel Plan(const Convolution& op, const Node& node, const PlanContext& context) {
  const Layout& x = node.inputs[0].layout;
  const Layout& filter = node.inputs[1].layout;
  const int64_t inputs = filter.shape[1];
  const int64_t outputs = filter.shape[0] / op.groups;
  if (IsDepthwise(node)) return PlanDepthwise(op, node, context);
  if (op.uses_winograd) return PlanWinograd(op, node, context);

  const Layout corners = {{node.shape[0], node.shape[1], node.shape[2]},
                          {x.strides[0], x.strides[1] * op.stride[0], x.strides[2] * op.stride[1]}};
  const Layout window = {{filter.shape[2], filter.shape[3], inputs},
                         {x.strides[1] * op.dilation[0], x.strides[2] * op.dilation[1], 1}};
  GemmProblem problem = {.groups = {},
                         .a_rows = corners,
                         .spans = SpansOf(Offsets(window)),
                         .b_rows = Offsets(AxesOf(filter.Permute({2, 3, 1, 0}), 0, 3)),
                         .b_column_stride = filter.strides[0],
                         .columns = outputs,
                         .out_stride = node.shape[3]};
  for (int64_t g = 0; g < op.groups; ++g) {
    problem.groups.push_back({.a = x.offset + g * inputs,
                              .b = filter.offset + g * outputs * filter.strides[0],
                              .column = g * outputs});
  }
  return PlanProblem(std::move(problem), op.epilogue, node, context);
}

}  // namespace difftest::subject
