#pragma once

#include <ATen/core/Tensor.h>

#include "ir/onnx/types.h"
#include "reference/composites/composer.h"

// ONNX's ops, composed from its specification. Those that it defines by others are expanded.
namespace difftest::reference::onnx {

// One run of a node. Its required inputs go by place, and all else by name.
class Node : public Composer {
 public:
  explicit Node(const Composer& composer) : Composer(composer) {}

  int opset() const { return context().onnx_opset; }
  size_t results() const { return context().op->results.size(); }

  at::Tensor In(size_t i) const { return At(i).toTensor(); }
  at::ScalarType dtype() const { return In(0).scalar_type(); }
  // The tensors of a variadic input.
  std::vector<at::Tensor> Inputs() const;
  // Undefined if it is left out. A number becomes a tensor like the first input.
  at::Tensor Optional(std::string_view name) const;

  // An attribute, or the elements of an input.
  Ints Wholes(std::string_view name, const Ints& fallback = {}) const;
  std::vector<double> Reals(std::string_view name) const;
  int64_t Whole(std::string_view name, int64_t fallback) const;
  double Real(std::string_view name, double fallback) const;
  bool Is(std::string_view name, bool fallback = false) const {
    return Whole(name, fallback ? 1 : 0) != 0;
  }
  int64_t Axis(int64_t rank, int64_t fallback) const {
    return c10::maybe_wrap_dim(Whole("axis", fallback), rank, false);
  }
  // Its 'axes' of the first input, counted from the start.
  Ints Axes(const Ints& fallback) const;
  // The dtype with that number of ONNX's.
  at::ScalarType TypeNamed(std::string_view name, at::ScalarType fallback) const;

  // Runs another of ONNX's ops on those inputs, with those of this node's attributes that are
  // named.
  using NamedInputs = std::vector<std::pair<std::string, at::Tensor>>;
  Stack Delegate(std::string_view type, const NamedInputs& inputs,
                 std::initializer_list<std::string_view> attributes = {}, size_t results = 1) const;

  // In a dtype that LibTorch computes in: f32 for halves, and i64 for wide unsigned integers.
  // Throws UnsupportedError if the order of values matters and i64 cannot hold them.
  at::Tensor Workable(const at::Tensor& x, bool needs_order = true) const;
};

// From `first` up to `last`.
Ints Sequence(int64_t first, int64_t last);

// So that its first axis broadcasts to that axis of a tensor of that rank.
at::Tensor StartingAt(const at::Tensor& x, int64_t axis, int64_t rank);

// By name without "onnx.". Each is one file of this folder.
using Rule = std::function<Stack(const Node&)>;
struct Entry {
  template <typename Compose>
  Entry(std::string op, Compose compose)
      : name(std::move(op)), rule([compose = std::move(compose)](const Node& n) -> Stack {
          if constexpr (std::is_same_v<std::invoke_result_t<Compose, const Node&>, Stack>) {
            return compose(n);
          } else {
            return {compose(n)};
          }
        }) {}

  std::string name;
  Rule rule;
};
using Table = std::vector<Entry>;
Table Detection();
Table Elementwise();
Table Layers();
Table Quantization();
Table Draws();
Table Resampling();
Table Sequences();
Table Signals();
Table Tensors();
Table Windows();
// The same for ../microsoft/, by name without their domain.
Table Attentions();
Table FusedLayers();
Table IntegerLayers();
Table PackedWeights();

struct QuantizedMatrix {
  at::Tensor codes;
  at::Tensor scale;
  at::Tensor zero_point;  // It may be undefined.
};
// A MatMulInteger times the two scales, plus the bias if that is defined.
at::Tensor ProductInFloat(const Node& n, const QuantizedMatrix& a, const QuantizedMatrix& b,
                          const at::Tensor& bias);

inline c10::IValue OrNone(const at::Tensor& x) { return x.defined() ? x : c10::IValue(); }

// A cast to a float of 8 or 4 bits, with the node's 'saturate' and 'round_mode'.
at::Tensor ToSmallFloat(const Node& n, const at::Tensor& x, difftest::onnx::Element to);

// With the node's strides, padding, dilations and groups.
at::Tensor Convolve(const Node& n, const at::Tensor& x, const at::Tensor& filter,
                    const at::Tensor& bias);

}  // namespace difftest::reference::onnx
