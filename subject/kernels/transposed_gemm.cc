// A few rows times a matrix whose columns are dense, as a linear layer's are when it decodes.

#include <algorithm>

#include "subject/kernels/convert.h"
#include "subject/kernels/epilogue.h"
#include "subject/kernels/gemm.h"
#include "subject/kernels/row_products.h"

namespace difftest::subject {
namespace {

class TransposedGemm {
 public:
  TransposedGemm(GemmProblem problem, const Epilogue& epilogue, const Node& node, SimdTarget target)
      : problem_(std::move(problem)),
        depth_(std::ssize(problem_.b_rows)),
        row_offsets_(Offsets(problem_.a_rows)),
        a_width_(static_cast<int64_t>(SizeOf(node.inputs[0].dtype))),
        b_width_(static_cast<int64_t>(SizeOf(node.inputs[1].dtype))),
        // Further rows find their part of B in L2.
        most_columns_(
            row_offsets_.size() == 1
                ? kMostColumns
                : std::clamp<int64_t>(kCachedBytes / (depth_ * b_width_), 1, kMostColumns)),
        widen_(FindConversion(node.inputs[0].dtype, DType::kF32, target)),
        products_(RowProductsFor(node.inputs[1].dtype, target)),
        epilogue_(epilogue, node, target) {}

  Kernel AsKernel() && {
    std::vector<std::string_view> paths = epilogue_.paths();
    paths.emplace(paths.begin(), "transposed rows");
    const size_t bytes = (kMostColumns + depth_) * sizeof(float);
    return {.run = std::move(*this), .workspace_bytes = bytes, .paths = paths};
  }

  void operator()(const Buffers& buffers) const {
    const int64_t parts = DivideUp(problem_.columns, kPart);
    buffers.pool->Divide(
        std::ssize(problem_.groups) * parts, kPart * depth_ / 4, [&](int64_t begin, int64_t end) {
          for (int64_t group = begin / parts; group * parts < end; ++group) {
            const int64_t last = std::min((end - group * parts) * kPart, problem_.columns);
            for (int64_t first = std::max<int64_t>(begin - group * parts, 0) * kPart; first < last;
                 first += most_columns_)
              Multiply(buffers, problem_.groups[group], first,
                       std::min(most_columns_, last - first));
          }
        });
  }

 private:
  static constexpr int64_t kPart = 32;
  static constexpr int64_t kMostColumns = 1024;
  static constexpr int64_t kCachedBytes = 256 << 10;

  void Multiply(const Buffers& buffers, const GemmProblem::Group& group, int64_t first,
                int64_t columns) const {
    auto* sums = buffers.Workspace<float>();
    float* x = sums + kMostColumns;
    const StoredRows b = {
        buffers.inputs[1] + (group.b + first * problem_.b_column_stride) * b_width_,
        problem_.b_column_stride, columns, depth_};
    for (int64_t row = group.row; const int64_t offset : row_offsets_) {
      widen_(buffers.inputs[0] + (group.a + offset) * a_width_, 1, reinterpret_cast<std::byte*>(x),
             1, depth_);
      products_.dots(x, b, sums);
      epilogue_.Finish(buffers, {row++, first, 1, columns}, {sums, columns});
    }
  }

  GemmProblem problem_;
  int64_t depth_;
  std::vector<int64_t> row_offsets_;
  int64_t a_width_;
  int64_t b_width_;
  int64_t most_columns_;
  ConvertRow widen_;
  RowProducts products_;
  EpiloguePlan epilogue_;
};

}  // namespace

bool ReadsTransposed(const Node& node) {
  // Shorter rows spend their time on adding up lanes.
  constexpr int64_t kLeastDepth = 32;
  const auto* op = std::get_if<MatMul>(&node.op);
  if (op == nullptr || op->epilogue.codes || node.size() == 0) return false;
  const View& b = node.inputs[1];
  const int64_t rows = b.rank() == 2 ? node.size() / node.shape.back() : node.shape.end()[-2];
  return IsComputedInF32(node.inputs[0].dtype) && IsComputedInF32(b.dtype) && rows <= kFewRows &&
         b.shape().end()[-2] >= kLeastDepth && b.layout.strides.end()[-2] == 1;
}

Kernel PlanTransposedGemm(GemmProblem problem, const Epilogue& epilogue, const Node& node,
                          SimdTarget target) {
  return TransposedGemm(std::move(problem), epilogue, node, target).AsKernel();
}

}  // namespace difftest::subject
