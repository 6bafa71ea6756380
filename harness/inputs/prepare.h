#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/inputs/footprint.h"
#include "reference/reference.h"

namespace difftest::harness {

// Where a run's tensors come from.
struct DataOptions {
  std::filesystem::path inputs = {};
  std::filesystem::path weights = {};
  std::map<std::string, Shape> shapes = {};  // By argument. An empty name means the only open one.
  uint64_t seed = 0;
  bool may_make_up_inputs = true;
  bool may_make_up_weights = true;
  bool must_make_up_weights = false;  // Some of them, as the run that made a dump did.
  // Makes a clip: the first function once, and then the others in turn, each on new inputs.
  std::optional<int> frames = {};
  std::vector<std::string> spelled_inputs = {};  // The first arguments, in order.
  std::filesystem::path weight_names = {};
  bool is_partial = false;  // A dump may end before the outputs, and a checkpoint may lack weights.
  bool repeats_examples = false;  // In every frame of a clip.
  NamedTensors examples = {};     // In place of the model's own.
};

struct Data {
  std::vector<reference::Job> jobs;  // One for each function, or for each frame.
  bool made_up_inputs = false;
  bool made_up_weights = false;
  std::vector<std::string> assumed = {};
  std::vector<std::string> warnings = {};
  // If there are several. The jobs have the first.
  std::vector<std::filesystem::path> samples = {};
  std::set<std::string> given_by_frame = {};  // The arguments that later frames were given.
  std::map<const Function*, Footprint> footprints = {};
};

// Binds the user's tensors by name, and makes up the rest. Throws InputError.
Data Prepare(const Program& program, const std::vector<const Function*>& functions,
             const DataOptions& options);

reference::Job OnSample(reference::Job job, DataOptions options,
                        const std::filesystem::path& sample);

// The entry functions of these names, which commas separate; or all of them if there are none.
std::vector<const Function*> ChooseFunctions(const Program& program, const std::string& names);

// The key of a value or an argument in a frame of a clip: `key@k`. Outside a clip, the key itself.
std::string KeyInFrame(const std::string& key, std::optional<int> frame);

}  // namespace difftest::harness
