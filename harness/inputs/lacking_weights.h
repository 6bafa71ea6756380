#pragma once

#include <string>
#include <vector>

#include "harness/inputs/weights.h"

// What to tell the user of the weights that a checkpoint has left without a tensor.
namespace difftest::harness {

// Those of a model's own weights for which other values are left over, under nearly their name.
std::vector<const Weight*> MeantToBeReplaced(const std::vector<const Weight*>& held,
                                             const Binding& binding);

// "it lacks fc.bias", with what is left over and the near misses among that.
std::string DescribeLack(const std::vector<const Weight*>& lacking, const Binding& binding);

// The end of a message: a line that introduces a file for --weight-names, and then that file, with
// what can be guessed from names, shapes and order. Empty if nothing can.
std::string GuessedNamesFile(const std::vector<const Weight*>& lacking, const Binding& binding);

}  // namespace difftest::harness
