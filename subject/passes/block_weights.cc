#include "subject/passes/block_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "subject/kernels/convert.h"
#include "subject/passes/evaluate.h"
#include "subject/passes/pattern.h"

namespace difftest::subject {
namespace {

constexpr int64_t kShortestBlock = 16;

// The operands of a constant "dequantize", a column of the weights at a time.
class QuantizedColumns {
 public:
  static std::optional<QuantizedColumns> Of(const Graph& graph, const View& weights) {
    QuantizedColumns columns;
    columns.layout_ = weights.layout;
    columns.target_ = graph.target;
    for (const View& operand : graph.nodes[weights.node].inputs) {
      const std::optional<Tensor> tensor = Evaluate(graph, operand);
      if (!tensor) return std::nullopt;
      columns.operands_.push_back(*tensor);
    }
    return columns;
  }

  // Calls `visit(column, codes, scales, zero_points)`.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    std::vector values(3, std::vector<float>(layout_.shape[0]));
    std::vector<ConvertRow> widen;
    for (const Tensor& x : operands_)
      widen.push_back(FindConversion(x.dtype(), DType::kF32, target_));
    for (int64_t column = 0; column < layout_.shape[1]; ++column) {
      const int64_t first = layout_.offset + column * layout_.strides[1];
      for (size_t i = 0; const Tensor& x : operands_) {
        widen[i](x.data<std::byte>() + first * SizeOf(x.dtype()), layout_.strides[0],
                 reinterpret_cast<std::byte*>(values[i].data()), 1, layout_.shape[0]);
        ++i;
      }
      visit(column, values[0], values[1], values[2]);
    }
  }

 private:
  Layout layout_;
  SimdTarget target_;
  std::vector<Tensor> operands_;
};

using Floats = const std::vector<float>&;

// The smallest layout that holds the weights, and the code that becomes 0 in it.
struct Fit {
  BlockLayout layout;
  float lowest = HUGE_VALF;
};

// Scales have to be of such a size that they can be applied to sums, and that no weight overflows.
std::optional<Fit> FitOf(const QuantizedColumns& columns, const View& weights, int64_t longest) {
  Fit fit = {{.depth = weights.shape()[0], .columns = weights.shape()[1], .scale_bytes = 2}};
  const float largest_scale = weights.dtype == DType::kF16 ? 256 : 0x1p50F;
  float highest = -HUGE_VALF;
  auto changes = static_cast<uint64_t>(longest);  // The bits of each place where a block starts.
  bool is_plain = true;
  columns.ForEach([&](int64_t column, Floats codes, Floats scales, Floats zero_points) {
    const auto [least, most] = std::ranges::minmax(codes);
    fit.lowest = std::min(fit.lowest, least);
    highest = std::max(highest, most);
    for (size_t k = 0; k < codes.size(); ++k) {
      if (k > 0 && scales[k] == scales[k - 1] && zero_points[k] == zero_points[k - 1]) continue;
      changes |= k;
      const float size = std::abs(scales[k]);
      const float zero = zero_points[k];
      is_plain &= (size == 0 || (size >= 0x1p-60F && size <= largest_scale)) &&
                  zero == std::round(zero) && std::abs(zero) <= UINT8_MAX;
      if (!is_plain) return;
      if (ToDouble(static_cast<Float16>(size)) != size) fit.layout.scale_bytes = 4;
      if (column == 0 && k == 0) fit.layout.zero_point = static_cast<int32_t>(zero);
      if (fit.layout.zero_point != static_cast<int32_t>(zero)) fit.layout.zero_point.reset();
      fit.lowest = std::min(fit.lowest, zero);
      highest = std::max(highest, zero);
    }
  });
  fit.layout.block = int64_t{1} << std::countr_zero(changes);
  if (!is_plain || fit.layout.block < kShortestBlock || highest - fit.lowest > UINT8_MAX)
    return std::nullopt;
  fit.layout.bits = highest - fit.lowest < 16 ? 4 : 8;
  if (fit.layout.zero_point) *fit.layout.zero_point -= static_cast<int32_t>(fit.lowest);
  return fit;
}

Tensor PackBlocks(const QuantizedColumns& columns, const Fit& fit) {
  const BlockLayout& layout = fit.layout;
  Tensor packed = Tensor::Full(DType::kU8, {layout.bytes()}, 0);
  const int word_shift = std::countr_zero(static_cast<uint64_t>(layout.codes_per_word()));
  columns.ForEach([&](int64_t column, Floats codes, Floats scales, Floats zero_points) {
    const int64_t lane = column % BlockLayout::kGroup;
    uint8_t* head = packed.data<uint8_t>() + column / BlockLayout::kGroup * layout.group_bytes();
    for (int64_t k = 0; k < layout.depth; k += layout.block, head += layout.block_bytes()) {
      const auto narrow = static_cast<Float16>(scales[k]);
      std::memcpy(head + lane * layout.scale_bytes,
                  layout.scale_bytes == 2 ? static_cast<const void*>(&narrow) : &scales[k],
                  layout.scale_bytes);
      if (!layout.zero_point) {
        head[BlockLayout::kGroup * layout.scale_bytes + lane] =
            static_cast<uint8_t>(zero_points[k] - fit.lowest);
      }
      uint8_t* words = head + layout.head_bytes() + 4 * lane;
      for (int64_t i = 0; i < std::min(layout.block, layout.depth - k); ++i) {
        const auto code = static_cast<uint8_t>(codes[k + i] - fit.lowest);
        words[(i >> word_shift) * BlockLayout::kWordRowBytes + i % 4] |=
            layout.bits == 4 ? code << (i & 4) : code;
      }
    }
  });
  return packed;
}

std::optional<Node> MatchBlockProduct(Pattern& pattern) {
  Node node = pattern.root();
  const auto* op = std::get_if<MatMul>(&node.op);
  if (op == nullptr || op->epilogue.codes || !IsComputedInF32(node.inputs[0].dtype))
    return std::nullopt;
  const View weights = node.inputs[1];
  const Node& source = *pattern.Take(&pattern.NodeOf(weights));
  if (FunctionOf(source) != "dequantize" || SizeOf(source.inputs[0].dtype) != 1 ||
      IsFloat(source.inputs[0].dtype) || !IsComputedInF32(weights.dtype) || weights.rank() != 2 ||
      weights.shape()[0] < kShortestBlock || !pattern.HasAllReadersOf(weights.node))
    return std::nullopt;
  const std::optional<QuantizedColumns> columns = QuantizedColumns::Of(pattern.graph(), weights);
  const std::optional<Fit> fit =
      columns ? FitOf(*columns, weights, BlockLayout::kLongestBlock | op->coarse_block)
              : std::nullopt;
  if (!columns || !fit) return std::nullopt;
  node.op = BlockMatMul{fit->layout, op->coarse_block > 0};
  node.inputs[1] = pattern.graph().Constant(PackBlocks(*columns, *fit));
  return node;
}

}  // namespace

bool KeepCodes(Graph& graph) { return Pattern::Rewrite(graph, MatchBlockProduct); }

}  // namespace difftest::subject
