#pragma once

#include "fuzz/builder.h"

namespace difftest::fuzz {

// Writes a layer out as its several ops, the way that exporters do and that engines look for to
// fuse. Often one detail is off, so that fusing it would be wrong. Drawing op after op would never
// come upon such a chain.
void WriteMotif(Builder& b);

// A product of codes, whose square weight has its scales along either axis.
void WriteQuantizedProduct(Builder& b);

// A block of an image network, with channels enough for the kernels that real layers run on.
void WriteImageBlock(Builder& b);

// A part of a transformer: attention, with or without a cache, or a linear layer and its
// activation.
void WriteTransformerBlock(Builder& b);

}  // namespace difftest::fuzz
