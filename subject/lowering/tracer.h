#pragma once

#include <vector>

#include "ir/program.h"
#include "subject/engine.h"
#include "subject/graph/graph.h"

namespace difftest::subject {

struct TraceOptions {
  bool channels_last;
  SimdTarget target;
  std::optional<StandIn> stand_in;
  std::optional<Growth> growth = {};  // The inputs then need no elements.
};

// Runs `function` on everything but tensors' elements, recording a Graph in their place. Shapes
// are inferred, branches taken, loops unrolled and calls inlined on the way.
Graph Trace(const Program& program, const Function& function, const std::vector<Tensor>& weights,
            const std::vector<Tensor>& inputs, const TraceOptions& options);

// As much of that as can be had without the elements of inputs, and of weights that the program
// lacks. It cannot be run.
Graph TraceShapes(const Program& program, const Function& function,
                  const std::vector<Tensor>& inputs);

}  // namespace difftest::subject
