#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "subject/graph/checks.h"
#include "subject/graph/growth.h"
#include "subject/graph/layout.h"
#include "subject/graph/primitives.h"
#include "subject/kernels/simd.h"

namespace difftest::subject {

using NodeId = size_t;

// A tensor: a way to read one node's buffer. Views cost nothing, so an image can lie channels
// last in memory while its view keeps the source's N,C,H,W.
struct View {
  NodeId node = 0;
  DType dtype = DType::kF32;
  Layout layout;

  const Shape& shape() const { return layout.shape; }
  size_t rank() const { return layout.rank(); }
  View With(Layout other) const { return {node, dtype, std::move(other)}; }
  View Permute(const Axes& order) const { return With(layout.Permute(order)); }
  View BroadcastTo(const Shape& target) const { return With(layout.BroadcastTo(target)); }
  View Slice(size_t axis, int64_t start, int64_t count, int64_t step = 1) const {
    return With(layout.Slice(axis, start, count, step));
  }
  View Select(size_t axis, int64_t index) const { return With(layout.Select(axis, index)); }
  View Unsqueeze(size_t axis) const { return With(layout.Unsqueeze(axis)); }
};

// A value of the source program that can be read from a node's buffer.
struct Label {
  std::string key;
  Layout layout;
  bool owns_buffer = false;  // Its op made the buffer, so it can be replaced.
};

// A place in another node's buffer: rows as long as the node's last axis, a pitch apart.
struct Home {
  NodeId node;
  int64_t offset;
  int64_t pitch;
};

struct Node {
  Primitive op;
  std::vector<View> inputs;
  DType dtype = DType::kF32;
  Shape shape;
  std::vector<Label> labels = {};
  bool is_weight = false;
  bool runs_once = false;         // When compiling, and not in every run.
  std::optional<Home> home = {};  // Where it is written, if it has no buffer of its own.

  int64_t size() const { return ElementCount(shape); }
};

// The program with its shapes fixed and with no control flow, no lists and no mutation.
struct Graph {
  std::vector<Node> nodes;
  std::vector<View> results;
  std::map<size_t, View> mutated_inputs;
  std::vector<View> kept;  // Are computed though no result needs them, as a model's new state is.
  SimdTarget target;  // A constant that is computed early must be the one that a run would compute.
  std::optional<Growth> growth;
  View length;                       // With growth: that of the caches, which is one more input.
  std::set<size_t> settled_inputs;   // Their elements decided a shape, a number or a branch.
  bool has_settled_floats = false;   // That took some of the work of a run.
  bool keeps_channels_last = false;  // Some image was spared the copy back to N,C,H,W.
  bool has_only_shapes = false;      // Its inputs have no elements.

  // Adds a node and returns the dense view of it.
  View Add(Primitive op, std::vector<View> inputs, DType dtype, const Shape& shape);

  View Constant(const Tensor& value);
  View Scalar(DType dtype, double value) { return Constant(Tensor::Full(dtype, {}, value)); }

  // These add a copy only where it is needed. A cast lies in memory like its operand.
  View Dense(const View& x, DType dtype);
  View Dense(const View& x) { return Dense(x, x.dtype); }
  View Cast(const View& x, DType dtype);
  View Reshape(const View& x, const Shape& shape);

  // A pointwise function. The result lies in memory like the first operand of its size.
  View Map(std::string_view function, std::vector<View> operands, DType compute, DType result);
  View Map(std::string_view function, std::vector<View> operands, DType result) {
    return Map(function, std::move(operands), ComputeType(result), result);
  }
  // An intermediate: it is left in the type that the first operand is computed in.
  View Map(std::string_view function, const std::vector<View>& operands) {
    return Map(function, operands, ComputeType(operands[0].dtype));
  }

  std::vector<View> Outputs() const;

  // For each node, how many inputs and outputs read it.
  std::vector<int> Uses() const;

  // The nodes that are not removed, each after its inputs.
  std::vector<NodeId> Schedule() const;
};

}  // namespace difftest::subject
