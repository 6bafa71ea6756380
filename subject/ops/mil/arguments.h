#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "subject/lowering/by_name.h"
#include "subject/lowering/call.h"

// Core ML's ops, written from their definitions in coremltools. MIL fixes no precision within an
// op: the engine computes in f32 and rounds once.
namespace difftest::subject::mil {

// A MIL op's operands, by name. What shapes a result has to be known when compiling: a constant,
// or a value computed from constants and shapes.
class Arguments {
 public:
  explicit Arguments(const Call& call) : call_(&call) {}

  Graph& graph() const { return call_->graph(); }
  std::optional<DType> declared_dtype() const { return call_->declared_dtype(); }
  bool Has(std::string_view name) const { return call_->op().FindOperand(name).has_value(); }

  View operator[](std::string_view name) const { return call_->Read(IndexOf(name)); }
  std::optional<View> IfGiven(std::string_view name) const {
    return Has(name) ? std::optional((*this)[name]) : std::nullopt;
  }
  View ScalarOr(std::string_view name, double fallback) const {
    return Has(name) ? (*this)[name] : graph().Scalar(DType::kF32, fallback);
  }
  // A tuple, or one value that stands for it.
  std::vector<View> List(std::string_view name) const;

  Tensor Known(std::string_view name) const;
  std::vector<int64_t> Ints(std::string_view name) const;
  // Exactly `count` of them, which are all `fallback` if the operand is left out.
  std::vector<int64_t> Ints(std::string_view name, size_t count, int64_t fallback) const;
  int64_t Int(std::string_view name, int64_t fallback) const { return Ints(name, 1, fallback)[0]; }
  bool Flag(std::string_view name, bool fallback = false) const {
    return Int(name, fallback ? 1 : 0) != 0;
  }
  double Number(std::string_view name, double fallback) const;
  std::string Text(std::string_view name, std::string_view fallback) const;
  size_t Axis(size_t rank, int64_t fallback) const { return WrapAxis(Int("axis", fallback), rank); }

  // N,C,H,W from a kernel's N,H,W,C.
  View Image(const View& channels_last) const { return call_->Image(channels_last).Read(graph()); }

 private:
  size_t IndexOf(std::string_view name) const;

  const Call* call_;
};

using Lowering = NamedLowering<Arguments>;

// By name without "mil.". Each is one file of this folder.
using Table = std::vector<std::pair<std::string, Lowering>>;
Table ElementwiseOps();
Table ImageOps();
Table LayerOps();
Table QuantizationOps();
Table TensorOps();

}  // namespace difftest::subject::mil
