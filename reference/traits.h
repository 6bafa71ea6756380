#pragma once

#include <cstdint>
#include <string_view>

namespace difftest::reference {

enum class Trait : uint8_t {
  kProduct,     // A convolution or a matrix product.
  kRescales,    // It weighs its operand by constants, as a product does.
  kReduction,   // Each element of its result comes from a row or a window.
  kView,        // Its result may share its operand's storage.
  kKeepsOrder,  // Its result has its operand's elements in the same row-major order.
  kCopy,        // And the same values, if they fit its dtype.
  kPicks,       // It only picks or negates elements, so rounding before it is the same as after it.
  kRanks,       // What it gives besides values are the indices of the largest or the smallest.
  kRoundsToWhole,
  kStaircase,   // Its result jumps at other thresholds; that of `div` only with a rounding mode.
  kActivation,  // Engines approximate it.
  kDequantizes,
  kFills,      // Its operands give it only a shape and a dtype.
  kAllocates,  // The same, and it leaves its result to be written over.
  kReadsOnlySizes,
  kRegroups,          // It adds or scales, so that engines combine its constants with others.
  kAccumulates,       // Its result holds its partial sums.
  kKeepsForGradient,  // Its results but the first are that, and each kernel has its own.
  kRandom,            // Of ONNX's ops. It has no right value.
};

// All overloads of an op have the same traits, and so has its form that writes in place.
bool HasTrait(std::string_view op_name, Trait trait);

// False for an op such as zeros_like or onnx.Shape.
bool ReadsElements(std::string_view op_name);

}  // namespace difftest::reference
