// The loop that all pointwise functions share: strides, broadcasting, dtypes and threads.

#include "subject/kernels/kernel.h"
#include "subject/kernels/strided.h"
#include "subject/ops/pointwise.h"

namespace difftest::subject {
namespace {

// An operand that is strided, broadcast or of another dtype passes through a dense patch in L1, and
// so does such a result.
template <typename T>
class PointwiseLoop {
 public:
  PointwiseLoop(const Pointwise& op, const Node& node, SimdTarget target)
      : walk_(LayoutsOf(node)),
        arity_(node.inputs.size()),
        rows_(FindPointwise(op.function, target).For<T>()) {
    const Steps dense = {1, walk_.columns()};
    for (size_t i = 0; i <= arity_; ++i) {
      const DType dtype = i < arity_ ? node.inputs[i].dtype : node.dtype;
      const Steps steps = walk_.steps(i);
      Port& port = ports_.emplace_back(static_cast<int64_t>(SizeOf(dtype)));
      if (dtype == op.compute && steps.stride == 1 &&
          (walk_.rows() == 1 || steps.pitch == dense.pitch))
        continue;
      port.copy = i < arity_ ? PatchCopy(dtype, steps, op.compute, dense, target)
                             : PatchCopy(op.compute, dense, dtype, steps, target);
    }
  }

  void operator()(const Buffers& buffers) const {
    buffers.pool->ParallelFor(
        walk_.patches(), walk_.rows() * walk_.columns(), [&](int64_t begin, int64_t end) {
          std::array<Staged, kMaxArity + 1> staged;
          walk_.ForEach(begin, end,
                        [&](const PatchWalk::Offsets& at, int64_t rows, int64_t columns) {
                          RunPatch(buffers, at, rows, columns, staged);
                        });
        });
  }

 private:
  // An operand or the result.
  struct Port {
    int64_t width;
    std::optional<PatchCopy> copy = {};  // Empty if the function can use the memory as it lies.
  };

  struct Staged {
    alignas(64) std::array<std::byte, PatchWalk::kMaxPatchSize * sizeof(T)> elements;
    // Where a whole patch came from. A broadcast operand's stays the same, and is copied once.
    const std::byte* source = nullptr;
  };

  static std::vector<Layout> LayoutsOf(const Node& node) {
    std::vector<Layout> layouts;
    layouts.reserve(node.inputs.size() + 1);
    for (const View& input : node.inputs) layouts.push_back(input.layout);
    layouts.push_back(Layout::Dense(node.shape));
    return layouts;
  }

  void RunPatch(const Buffers& buffers, const PatchWalk::Offsets& at, int64_t rows, int64_t columns,
                std::array<Staged, kMaxArity + 1>& staged) const {
    const bool is_whole = rows == walk_.rows() && columns == walk_.columns();
    std::array<const T*, kMaxArity> operands{};
    for (size_t i = 0; i < arity_; ++i) {
      const std::byte* patch = buffers.inputs[i] + at[i] * ports_[i].width;
      if (const std::optional<PatchCopy>& copy = ports_[i].copy) {
        if (staged[i].source != patch) {
          copy->Run(patch, staged[i].elements.data(), rows, columns);
          staged[i].source = is_whole ? patch : nullptr;
        }
        patch = staged[i].elements.data();
      }
      operands[i] = reinterpret_cast<const T*>(patch);
    }
    const std::optional<PatchCopy>& copy = ports_[arity_].copy;
    std::byte* out = buffers.output + at[arity_] * ports_[arity_].width;
    T* result = reinterpret_cast<T*>(copy ? staged[arity_].elements.data() : out);
    // Rows that are cut short have gaps between them.
    const int64_t runs = columns == walk_.columns() ? 1 : rows;
    for (int64_t run = 0; run < runs; ++run, result += walk_.columns()) {
      rows_(operands.data(), result, runs == 1 ? rows * columns : columns);
      for (size_t i = 0; i < arity_ && run + 1 < runs; ++i) operands[i] += walk_.columns();
    }
    if (copy) copy->Run(staged[arity_].elements.data(), out, rows, columns);
  }

  PatchWalk walk_;
  size_t arity_;
  PointwiseFunction::Rows<T> rows_;
  std::vector<Port> ports_;
};

}  // namespace

Kernel Plan(const Pointwise& op, const Node& node, const PlanContext& context) {
  static_assert(kMaxArity < PatchWalk::kMaxLayouts);
  return VisitComputeType(
      op.compute, [&]<typename T> { return Kernel{PointwiseLoop<T>(op, node, context.target)}; });
}

}  // namespace difftest::subject
