#pragma once

#include <string>

#include "harness/engines/llama/segment.h"
#include "ir/program.h"

namespace difftest::harness {

// A weight of a GGUF file in f32, with the loss from quantizing it undone.
struct RestoredWeight {
  Tensor values;
  std::string origin = {};  // The source's weight that it was made from, if there is one.
  std::string fault = {};   // What keeps it from being that, or any. Empty if nothing does.
};

// Each row that is within its format's steps of a row of the source's becomes that row, wherever it
// lies there. So a row in the wrong place stays wrong, and no name is trusted.
RestoredWeight Restore(const GgmlTensor& weight, const Program& source);

// All of a root's bytes in f32.
Tensor WidenedRoot(const GgmlTensor& root);

}  // namespace difftest::harness
