// The loop that all pointwise functions share: strides, broadcasting, dtypes and threads.

#include "subject/kernels/kernel.h"
#include "subject/kernels/strided.h"
#include "subject/ops/pointwise.h"

namespace difftest::subject {
namespace {

// Rows that are strided or of another dtype pass through buffers of this many elements, in L1.
constexpr int64_t kChunk = 512;

template <typename T>
class PointwiseLoop {
 public:
  PointwiseLoop(const Pointwise& op, const Node& node, SimdTarget target)
      : walk_(LayoutsOf(node)),
        arity_(node.inputs.size()),
        rows_(FindPointwise(op.function, target).For<T>()) {
    for (size_t i = 0; i <= arity_; ++i) {
      const DType dtype = i < arity_ ? node.inputs[i].dtype : node.dtype;
      Port& port = ports_.emplace_back(static_cast<int64_t>(SizeOf(dtype)), walk_.stride(i));
      if (dtype != op.compute || port.stride != 1) {
        port.convert = i < arity_ ? FindConversion(dtype, op.compute, target)
                                  : FindConversion(op.compute, dtype, target);
      }
    }
  }

  void operator()(const Buffers& buffers) const {
    buffers.pool->ParallelFor(walk_.size(), 1, [&](int64_t begin, int64_t end) {
      walk_.ForEach(begin, end, [&](const RowWalk::Offsets& offsets, int64_t count) {
        for (int64_t done = 0; done < count; done += kChunk) {
          RunChunk(buffers, offsets, done, std::min(kChunk, count - done));
        }
      });
    });
  }

 private:
  // An operand or the result.
  struct Port {
    int64_t width;
    int64_t stride;
    ConvertRow convert = nullptr;  // Null if the function can use the memory as it lies.
  };

  static std::vector<Layout> LayoutsOf(const Node& node) {
    std::vector<Layout> layouts;
    layouts.reserve(node.inputs.size() + 1);
    for (const View& input : node.inputs) layouts.push_back(input.layout);
    layouts.push_back(Layout::Dense(node.shape));
    return layouts;
  }

  void RunChunk(const Buffers& buffers, const RowWalk::Offsets& offsets, int64_t start,
                int64_t count) const {
    alignas(64) std::array<std::array<std::byte, kChunk * sizeof(T)>, kMaxArity + 1> staged;
    const auto position = [&](size_t i) {
      return (offsets[i] + start * ports_[i].stride) * ports_[i].width;
    };

    std::array<const T*, kMaxArity> operands{};
    for (size_t i = 0; i < arity_; ++i) {
      const std::byte* row = buffers.inputs[i] + position(i);
      if (ports_[i].convert != nullptr) {
        ports_[i].convert(row, ports_[i].stride, staged[i].data(), 1, count);
        row = staged[i].data();
      }
      operands[i] = reinterpret_cast<const T*>(row);
    }
    const Port& result = ports_[arity_];
    std::byte* out = buffers.output + position(arity_);
    rows_(operands.data(),
          reinterpret_cast<T*>(result.convert == nullptr ? out : staged[arity_].data()), count);
    if (result.convert != nullptr)
      result.convert(staged[arity_].data(), 1, out, result.stride, count);
  }

  RowWalk walk_;
  size_t arity_;
  PointwiseFunction::Rows<T> rows_;
  std::vector<Port> ports_;
};

}  // namespace

Kernel Plan(const Pointwise& op, const Node& node, const PlanContext& context) {
  static_assert(kMaxArity < RowWalk::kMaxLayouts);
  return VisitComputeType(
      op.compute, [&]<typename T> { return Kernel{PointwiseLoop<T>(op, node, context.target)}; });
}

}  // namespace difftest::subject
