#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "subject/lowering/by_name.h"
#include "subject/lowering/call.h"

// ONNX's ops, written from its specification. Those that it defines by others are expanded.
namespace difftest::subject::onnx {

// A node's required inputs by place, and its other inputs and its attributes by name.
class Arguments : public NamedArguments {
 public:
  using NamedArguments::NamedArguments;

  int opset() const { return call().context().onnx_opset; }
  size_t results() const { return call().op().results.size(); }

  View operator[](size_t i) const { return call().Read(Noted(i)); }
  Formula Compute(size_t i) const { return call().Compute(Noted(i)); }
  // Those of a variadic input.
  std::vector<View> All() const;
  // A tensor, or a number as one of `dtype`.
  View Named(std::string_view name, DType dtype = DType::kF32) const;
  std::optional<View> IfGiven(std::string_view name) const {
    return Has(name) ? std::optional(Named(name)) : std::nullopt;
  }

  // An attribute, or the elements of an input. Empty if it is left out.
  std::vector<int64_t> Ints(std::string_view name) const;
  std::vector<double> Reals(std::string_view name) const;
  // Exactly `count` of them, none negative.
  Shape Sizes(std::string_view name, size_t count, int64_t fallback) const;
  int64_t Int(std::string_view name, int64_t fallback) const;
  bool Flag(std::string_view name, bool fallback = false) const {
    return Int(name, fallback ? 1 : 0) != 0;
  }
  double Real(std::string_view name, double fallback) const;
  size_t Axis(size_t rank, int64_t fallback) const { return WrapAxis(Int("axis", fallback), rank); }
  bool IsTraining() const { return opset() < 7 ? !Flag("is_test") : Flag("training_mode"); }
  // The elements of a tensor that a shape depends on.
  Tensor Known(const View& x) const;

  // For the engine's own functions that take a Call.
  Call With(std::vector<Traced> operands) const {
    return {graph(), call().op(), std::move(operands), call().context()};
  }
  View Read(const Traced& result) const { return result.As<TracedTensor>().Read(graph()); }
  // Lowers the ATen op that does the same.
  View Aten(std::string_view name, std::vector<Traced> operands) const;
  // Lowers another of ONNX's ops on those inputs, with those of this node's attributes that are
  // named.
  using NamedInputs = std::vector<std::pair<std::string, std::optional<View>>>;
  std::vector<View> Onnx(std::string_view type, const NamedInputs& inputs,
                         std::initializer_list<std::string_view> attributes = {},
                         size_t results = 1) const;
  // The operand of that name, which is a list of tensors.
  std::vector<View> List(std::string_view name) const { return call().ReadAll(PlaceOf(name)); }
};

// With axes of size 1 after its own, so that it broadcasts to a tensor of that rank from `axis` on.
View FromAxis(View x, size_t axis, size_t rank);

using Lowering = NamedLowering<Arguments>;

// By name without "onnx.". Each is one file of this folder.
using Table = std::vector<std::pair<std::string, Lowering>>;
Table DetectionOps();
Table ElementwiseOps();
Table IndexingOps();
Table LayerOps();
Table MovementOps();
Table QuantizationOps();
Table RecurrentOps();
Table ReductionOps();
Table ResizeOps();
Table SignalOps();
Table WindowOps();
// The same for ../microsoft/, by name without their domain.
Table AttentionForms();
Table FusedOps();
Table OpsOnCodes();
Table OpsOnPackedWeights();

}  // namespace difftest::subject::onnx
