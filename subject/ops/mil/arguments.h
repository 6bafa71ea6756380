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
class Arguments : public NamedArguments {
 public:
  using NamedArguments::NamedArguments;

  std::optional<DType> declared_dtype() const { return call().declared_dtype(); }

  View operator[](std::string_view name) const { return call().Read(PlaceOf(name)); }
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
  size_t Axis(size_t rank, int64_t fallback) const { return WrapAxis(Int("axis", fallback), rank); }

  // N,C,H,W from a kernel's N,H,W,C.
  View Image(const View& channels_last) const { return call().Image(channels_last).Read(graph()); }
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
