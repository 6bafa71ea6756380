#pragma once

#include "subject/graph/graph.h"

// Each pass merges a pointwise node into the convolution or matrix product that feeds only it,
// and says whether it found any.
namespace difftest::subject {

bool FuseBias(Graph& graph);
bool FoldBatchNorm(Graph& graph);
bool FuseResidual(Graph& graph);
bool FuseActivation(Graph& graph);

}  // namespace difftest::subject
