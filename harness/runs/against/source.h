#pragma once

#include <optional>
#include <string>

#include "reference/reference.h"

namespace difftest::harness {

// The dtype of most elements of its float weights.
std::optional<DType> PrecisionOf(const Program& program);

// The model that another was converted from. All of this throws InputError.
class Source {
 public:
  Source(std::string name, const Program& model);

  // The inputs that it was exported with, by the names of the model's arguments.
  NamedTensors ExamplesFor(const Function& function) const;

  // On the inputs of the model's job, and at its precision: one for each way to round its weights.
  // They last until the next call.
  std::vector<reference::Job> JobsLike(const reference::Job& job);

 private:
  void Adopt(const Program& program);

  std::string name_;
  const Program* model_;
  Program program_;  // A pretrained model is exported once its inputs are known.
  std::vector<Shape> exported_for_;
  std::vector<Tensor> nonzero_weights_;  // Empty if none has been rounded to 0.
};

}  // namespace difftest::harness
