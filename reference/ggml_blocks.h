#pragma once

#include "ir/ggml/block_types.h"
#include "ir/tensor.h"
#include "reference/profile.h"

// The numbers that ggml's blocks stand for.
namespace difftest::reference {

// Each element is its scaled code plus its group's offset. Both are in f32, which holds them
// exactly.
struct ScaledCodes {
  Tensor codes;
  Tensor offsets;  // With one for each group along the last axis. Undefined if the type has none.
  Tensor scales = {};  // Of weights: that of each 16 elements.
};

// Of bytes with the shape [..., blocks, bytes]. Throws InputError for another.
ScaledCodes SplitBlocks(const ggml::BlockType& type, const Tensor& bytes);
Tensor DecodeBlocks(const ggml::BlockType& type, const Tensor& bytes);

// The f32 activations of a product as that kernel converts them. Their `offsets` are what the
// weights' offsets are multiplied by: the sum of each `group`. A block that is not finite gives
// NaN.
ScaledCodes ConvertActivations(ggml::Partner partner, GgmlKernel::Codes rounding, const Tensor& x,
                               int64_t group);

}  // namespace difftest::reference
