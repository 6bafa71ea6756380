#include "reference/composites/ggml/node.h"

#include <algorithm>

namespace difftest::reference {
namespace ggml_ops {

at::Tensor Node::Source(size_t i) const {
  Require(At(i).isTensor(), "one of its sources is no tensor");
  at::Tensor x = At(i).toTensor();
  const int64_t rank = i == 0 && block_type() != nullptr ? 5 : 4;
  Require(x.dim() <= rank && x.numel() > 0, "a source has more than four axes, or is empty");
  while (x.dim() < rank) x = x.unsqueeze(0);
  return x;
}

at::Tensor Node::Floats(size_t i) const {
  const at::Tensor x = Source(i);
  Require(x.is_floating_point() && x.element_size() <= 4, "it takes f32, f16 or bf16");
  return Cast(x, at::kFloat);
}

at::Tensor Node::Indices(size_t i, int64_t end) const {
  const at::Tensor x = Source(i);
  Require(x.scalar_type() == at::kInt || x.scalar_type() == at::kLong,
          "its indices are i32 or i64");
  Require(x.ge(0).logical_and(x.lt(end)).all().item<bool>(), "an index is out of range");
  return Cast(x, at::kLong);
}

Ints Node::Sizes(size_t i) const {
  const c10::IValue list = At(i);
  Require(list.isList() && list.toListRef().size() <= 4, "it takes up to four sizes");
  Ints sizes;
  for (const c10::IValue& size : list.toListRef()) sizes.push_back(size.toInt());
  return sizes;
}

double Node::Number(std::string_view parameter) const {
  const auto found = std::ranges::find(form_->parameters, parameter, &ggml::Parameter::name);
  const c10::IValue value = At(form_->sources.size() + (found - form_->parameters.begin()));
  if (value.isNone() && found->neutral) return found->neutral.value_or(0);
  Require(found->is_real ? value.isDouble() : value.isInt(), "a parameter has the wrong type");
  return found->is_real ? static_cast<float>(value.toDouble()) : static_cast<double>(value.toInt());
}

at::Tensor Node::Tiled(const at::Tensor& x, at::IntArrayRef sizes) const {
  Ints repeats;
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    Require(sizes[axis] > 0 && sizes[axis] % x.size(axis) == 0,
            "a source cannot be repeated to the other's shape");
    repeats.push_back(x.size(axis) == 1 ? 1 : sizes[axis] / x.size(axis));
  }
  return std::ranges::max(repeats) == 1 ? x : (*this)("repeat", {x, repeats});
}

}  // namespace ggml_ops

CompositeTable GgmlComposites() {
  using ggml_ops::Node;
  CompositeTable table;
  for (const auto family :
       {ggml_ops::Attention, ggml_ops::Pointwise, ggml_ops::Products, ggml_ops::Rows}) {
    for (const auto& entry : family()) {
      const auto compose = [meaning = entry.second](const Composer& c) {
        const Node node(c);
        at::Tensor y = meaning(node);
        // A node's result is dense, and its own.
        const auto is_shared = [&](const c10::IValue& x) {
          return x.isTensor() && x.toTensor().is_alias_of(y);
        };
        if (!y.is_contiguous() || std::ranges::any_of(c.operands(), is_shared))
          y = c("clone", {y, at::MemoryFormat::Contiguous});
        if (y.is_floating_point()) node.LeaveOpen(y, y.isnan());
        while (y.dim() > 1 && y.size(0) == 1) y = y.squeeze(0);
        return y;
      };
      for (const std::string& name : ggml::NamesOf(*ggml::FindForm("ggml." + entry.first)))
        table.emplace_back(name, compose);
    }
  }
  return table;
}

}  // namespace difftest::reference
