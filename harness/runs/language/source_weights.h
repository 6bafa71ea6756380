#pragma once

#include <string>

#include "harness/engines/llama/segment.h"
#include "ir/program.h"

namespace difftest::harness {

// A weight of a GGUF file in f32, with the loss from quantizing it undone.
struct RestoredWeight {
  Tensor values;
  std::string origin = {};   // The source's weight that it was made from, if there is one.
  std::string fault = {};    // What keeps it from being that, or any. Empty if nothing does.
  bool is_in_order = false;  // Its rows lie as they do in the source.
};

// Each row that is a row of the source's, rounded to its own blocks' steps, becomes that row,
// wherever it lies there. So a row in the wrong place stays wrong, and no name is trusted.
RestoredWeight Restore(const GgmlTensor& weight, const Program& source, bool has_importances);

// All of a root's bytes in f32.
Tensor WidenedRoot(const GgmlTensor& root);

}  // namespace difftest::harness
