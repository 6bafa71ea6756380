#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/case/case.h"

// A stretch of one of ggml's graphs as it ran, and the same as a Case.
namespace difftest::harness {

using GgmlSizes = std::array<int64_t, 4>;

// Its sizes and strides are in ggml's order, the fastest axis first.
struct GgmlTensor {
  std::string name;
  std::string type;
  GgmlSizes sizes = {};
  GgmlSizes strides = {};  // In bytes.
  size_t root = 0;         // What it is a view of, or else itself.
  int64_t offset = 0;
  uint64_t address = 0;  // It tells the tensor apart from all others of its graph.
  bool lasts = false;    // From one graph to the next, as a cache does.
  bool is_weight = false;
  Tensor before = {};  // The bytes of a root that was not computed in the segment.

  // Of a node.
  std::string op = {};
  std::vector<int32_t> parameters = {};
  std::vector<std::optional<size_t>> sources = {};
  Tensor after = {};  // The bytes of its root at the segment's end, if it is shown.

  bool is_dense() const;
  // Row-major, without leading 1s, and of elements even if they lie in blocks.
  Shape shape() const;
};

struct Segment {
  std::vector<GgmlTensor> tensors;
  std::vector<size_t> nodes;  // In the order that they ran. Views are none.

  const GgmlTensor& node(size_t i) const { return tensors[nodes[i]]; }
  // Whether the node writes into another tensor, and leaves some of that as it was.
  bool WritesPart(size_t i) const;
};

// What the view shows of its root's bytes: numbers, or blocks. Throws UnsupportedError for a type
// that is unknown.
Tensor ContentsOf(const GgmlTensor& view, const Tensor& bytes);

// The name of its step, such as "ggml.mul_mat.q4_K".
std::string OpNameOf(const Segment& segment, size_t node);

struct SegmentCase {
  Case c;
  Refs results;                    // Of each node. The case returns those that are shown.
  std::vector<std::string> names;  // Of each variable: that of a leaf's root, or of a node.
};

// Gives all of a root's elements in f32.
using Widening = std::function<Tensor(const GgmlTensor& root)>;

// With a `widening`, every float and block is in f32, so the case has only what the graph means.
// Throws UnsupportedStep, with the node.
SegmentCase ToCase(const Segment& segment, const Widening& widening = {});

}  // namespace difftest::harness
