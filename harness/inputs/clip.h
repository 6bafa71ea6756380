#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/judge/result.h"
#include "reference/reference.h"

namespace difftest::harness {

// How the frames of a clip hand on their state. An argument that a function writes to keeps its
// contents. An output becomes the argument that the user names; or else, by convention, one that it
// fits and that a later frame reads, with the most similar name winning.
class Clip {
 public:
  // By argument name. Each run that goes its own way has its own.
  using State = NamedTensors;

  // `carries` maps outputs to arguments, by name. Throws InputError for one that the model lacks.
  // No output is guessed to go to an argument that is `given` for later frames.
  Clip(const std::vector<reference::Job>& frames, std::map<std::string, std::string> carries,
       std::set<std::string> given);

  // Decides where a function's outputs go, once their shapes are known. Returns what it assumed.
  std::vector<std::string> Connect(const Function& function, const std::vector<Port>& ports,
                                   const Outputs& outputs);

  void Advance(State& state, const Function& function, const Outputs& outputs) const;

  // `truth` has the fp64 values of those of the state's tensors that are not exact.
  static reference::Job Resume(reference::Job job, const State& state, const State& truth = {});

 private:
  using Routes = std::map<size_t, std::string>;  // From results to arguments.

  // A cache may grow along the axes that its argument leaves open.
  bool Fits(const Tensor& output, const std::string& argument) const;
  Routes Guess(const Function& function, const std::vector<Port>& ports,
               const Outputs& outputs) const;

  std::map<std::string, std::string> carries_;
  std::set<std::string> given_;
  NamedTensors read_later_;            // By name: the arguments that any frame but the first uses.
  std::map<std::string, Type> types_;  // Of those.
  std::map<std::string, Routes> routes_;  // By function.
};

}  // namespace difftest::harness
