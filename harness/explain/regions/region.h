#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/explain/causes/example.h"
#include "harness/explain/regions/editor.h"

namespace difftest::harness {

// An example's ops in a form that is easy to change: plain ops of ATen's, whatever the model's
// format, none of which writes in place. Attention and norms are spelled out in steps.
struct Region {
  // Where a step comes from.
  struct Origin {
    std::string key;  // Of the result of the model's op.
    std::string op;
    std::string part = {};  // What it does for that op, if that has been spelled out.
  };

  // Empty if it is too large, or its ops cannot run on their own.
  static std::optional<Region> Of(const Example& example);

  Case own = {};   // In the model's dtypes.
  Case wide = {};  // The same steps with f32 for f16 and bf16, and with the contents of each value.
  Ref result = {};
  std::vector<Origin> origins = {};                   // Of each step.
  std::vector<std::string> keys = {};                 // Of each variable.
  std::vector<std::optional<size_t>> producers = {};  // Of each variable.
  std::vector<std::vector<size_t>> readers = {};      // Of each variable.

  size_t size() const { return wide.steps.size(); }
  const Step& step(size_t i) const { return wide.steps[i]; }
  // Undefined for complex numbers.
  const Tensor& operator[](Ref x) const { return wide[x].contents; }
  const Shape& ShapeOf(Ref x) const { return wide[x].shape; }
  // The leaves, and the results that something needs.
  Refs Values() const;

  // Whether the step's op has one of these stems, which spaces separate.
  bool Is(size_t step, std::string_view stems) const;
  bool IsMadeBy(Ref x, std::string_view stems) const;
  // False for a view, a copy or a cast.
  bool Computes(size_t step) const;
  // What `x` is a cast or a copy of, or else `x`.
  Ref Behind(Ref x) const;
  // The steps that compute from `x`, or from its views, copies and casts.
  std::vector<size_t> UsersOf(Ref x) const;

  // As a sentence would name them.
  std::string NameOf(size_t step) const;
  std::string NameOf(Ref x) const;
};

// The changes that spell out attention and norms.
Changes SpelledOut(const Case& c);

}  // namespace difftest::harness
