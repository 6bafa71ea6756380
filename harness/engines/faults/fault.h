#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/engines/faults/site.h"

// The catalogue of planted faults, which measures the harness itself. Each is as narrow as the real
// bug that it is modelled on.
namespace difftest::harness::faults {

// What an op gives in place of its right result; nothing where the fault does not strike.
using Wrong = std::optional<Tensor>;
using Strike = std::function<Wrong(const Site&)>;

struct Fault {
  std::string name;
  std::string summary;
  // Where it lies. A name that ends in a dot stands for all overloads.
  std::vector<std::string> ops;
  Strike strike = {};
  int64_t least_elements = 0;  // If no smaller case can show it.
  // For a fault that changes an op, not a value. It is offered each of `ops`.
  std::function<void(const Function&, Op&)> rewrite = {};
  std::string kind = {};

  bool Concerns(std::string_view op_name) const;
};

using Faults = std::vector<Fault>;

const Faults& All();

// Throws InputError.
const Fault& Find(std::string_view name);

// The kinds.
Faults WindowGeometry();
Faults IndexMapping();
Faults AttributeLost();
Faults Layout();
Faults Aliasing();
Faults UnsoundRewrite();
Faults Quantization();
Faults SmallFloats();
Faults Accumulator();
Faults SpecialValues();
Faults DTypeSemantics();
Faults SimdTail();
Faults Threading();
Faults LayerSize();

// Some sets of ops that faults share.
inline std::vector<std::string> Convolutions() {
  return {"aten.conv2d", "aten.convolution", "aten._convolution"};
}
inline std::vector<std::string> Quantizers() {
  return {"quantized_decomposed.quantize_per_tensor", "quantized_decomposed.quantize_per_tensor."};
}

// Whether an explanation or a pattern of that kind is true of the fault, and would lead to it.
bool IsRightCause(const Fault& fault, std::string_view kind);

}  // namespace difftest::harness::faults
