#pragma once

#include "subject/graph/graph.h"

// Each pass merges a pointwise node into the convolution or matrix product that feeds only it.
namespace difftest::subject {

void FuseBias(Graph& graph);
void FoldBatchNorm(Graph& graph);
void FuseResidual(Graph& graph);
void FuseActivation(Graph& graph);

}  // namespace difftest::subject
