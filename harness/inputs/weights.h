#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "ir/program.h"

namespace difftest::harness {

struct Binding {
  std::vector<Tensor> tensors;  // For each of the program's weights; undefined if it got none.
  NamedTensors left_over = {};
  std::set<std::string> renamed = {};  // Names that come from the map, and not from the checkpoint.
};

// Whether a tensor of that dtype and shape can serve for the weight.
bool Fits(const Tensor& x, const Weight& weight);

// Whether its name is only a tracer's count of the weights that it has met.
bool IsNumbered(const Weight& weight);

// Binds a checkpoint by name, and by rules that leave no choice. Whatever is not bound by its own
// name is noted in `assumed`, and what is left over in `warnings`. `names` is a map from the
// checkpoint's names, and may be empty. Throws InputError.
Binding BindWeights(const Program& program, const std::filesystem::path& checkpoint,
                    const std::filesystem::path& names, std::vector<std::string>& assumed,
                    std::vector<std::string>& warnings);

// What to tell the user of the weights that a checkpoint has left without a tensor.

// Those of a model's own weights for which other values are left over, under nearly their name.
std::vector<const Weight*> MeantToBeReplaced(const std::vector<const Weight*>& held,
                                             const Binding& binding);

// "it lacks fc.bias", with what is left over and the near misses among that.
std::string DescribeLack(const std::vector<const Weight*>& lacking, const Binding& binding);

// The end of a message: a line that introduces a file for --weight-names, and then that file, with
// what can be guessed from names, shapes and order. Empty if nothing can.
std::string GuessedNamesFile(const std::vector<const Weight*>& lacking, const Binding& binding);

}  // namespace difftest::harness
