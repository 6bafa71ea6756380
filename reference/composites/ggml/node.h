#pragma once

#include <cmath>

#include "ir/error.h"
#include "ir/ggml/block_types.h"
#include "ir/ggml/ops.h"
#include "reference/composites/composer.h"

namespace difftest::reference::ggml_ops {

// One of ggml's nodes. Its tensors have four axes, and blocks a fifth.
class Node : public Composer {
 public:
  explicit Node(const Composer& composer)
      : Composer(composer), form_(ggml::FindForm(composer.context().op->name)) {}

  // Of its first source. Null if that holds plain numbers.
  const ggml::BlockType* block_type() const { return ggml::BlockTypeOfOp(context().op->name); }
  const GgmlKernel& kernel() const { return context().ggml_kernel; }

  at::Tensor Source(size_t i) const;
  // The same, of floats, as f32.
  at::Tensor Floats(size_t i) const;
  // The same, of integers below `end`, as i64.
  at::Tensor Indices(size_t i, int64_t end) const;
  Ints Sizes(size_t i) const;
  double Number(std::string_view parameter) const;
  int64_t Whole(std::string_view parameter) const {
    return static_cast<int64_t>(Number(parameter));
  }

  // Whether a right engine has just these values, so that they may be read and not followed.
  bool IsGiven(const at::Tensor& x) const {
    return !context().starts_region || context().starts_region(x);
  }
  // In f32, by way of that dtype. A value that is given stays exact, so that the rounding has to be
  // just this one.
  at::Tensor Through(const at::Tensor& x, at::ScalarType dtype) const {
    return IsGiven(x) ? x.to(dtype).to(at::kFloat) : Cast(Cast(x, dtype), at::kFloat);
  }
  void Allow(const at::Tensor& x, const at::Tensor& error) const {
    if (context().allow) context().allow(x, error);
  }

  // ggml does not say what a NaN becomes, so any value is right there.
  void LeaveOpen(const at::Tensor& y, const at::Tensor& where) const {
    if (context().allow && where.any().item<bool>())
      Allow(y, y.new_zeros(y.sizes(), at::kDouble).masked_fill(where, HUGE_VAL));
  }

  // Repeated along each axis, as ggml broadcasts, until it broadcasts to `sizes`.
  at::Tensor Tiled(const at::Tensor& x, at::IntArrayRef sizes) const;

 private:
  const ggml::OpForm* form_;
};

inline void Require(bool holds, const char* rule) {
  if (!holds) throw InputError(rule);
}

using Meaning = std::function<at::Tensor(const Node&)>;
using Meanings = std::vector<std::pair<std::string, Meaning>>;

// Each of these is one file of this folder. They go by ggml::OpForm::stem.
Meanings Attention();
Meanings Pointwise();
Meanings Products();
Meanings Rows();

}  // namespace difftest::reference::ggml_ops
