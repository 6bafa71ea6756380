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
class Arguments {
 public:
  explicit Arguments(const Call& call) : call_(&call) {}

  Graph& graph() const { return call_->graph(); }
  int opset() const { return call_->context().onnx_opset; }
  size_t results() const { return call_->op().results.size(); }
  bool Has(std::string_view name) const { return call_->op().FindOperand(name).has_value(); }

  View operator[](size_t i) const { return call_->Read(i); }
  Formula Compute(size_t i) const { return call_->Compute(i); }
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
  std::string Text(std::string_view name, std::string_view fallback) const;
  size_t Axis(size_t rank, int64_t fallback) const { return WrapAxis(Int("axis", fallback), rank); }
  // The elements of a tensor that a shape depends on.
  Tensor Known(const View& x) const;

  // For the engine's own functions that take a Call.
  Call With(std::vector<Traced> operands) const {
    return {graph(), call_->op(), std::move(operands), call_->context()};
  }
  View Read(const Traced& result) const { return result.As<TracedTensor>().Read(graph()); }
  // Lowers the ATen op that does the same.
  View Aten(std::string_view name, std::vector<Traced> operands) const;

 private:
  const Traced& Operand(std::string_view name) const;

  const Call* call_;
};

using Lowering = NamedLowering<Arguments>;

// By name without "onnx.". Each is one file of this folder.
using Table = std::vector<std::pair<std::string, Lowering>>;
Table ElementwiseOps();
Table IndexingOps();
Table LayerOps();
Table MovementOps();
Table QuantizationOps();
Table RecurrentOps();
Table ReductionOps();
Table ResizeOps();
Table WindowOps();

}  // namespace difftest::subject::onnx
