#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "ir/tensor.h"

// The inference engine. This header is all of its public interface.
namespace difftest::subject {

struct Options {
  std::string function = {};                   // May be empty if the program has one entry.
  int threads = 1;                             // Results are the same bits for any number.
  std::set<std::string> disabled_passes = {};  // Names from Passes(), or "all".
  std::string simd = {};                       // One of SimdTargets(); the best if empty.
};

// Throws InputError for an unknown pass or SIMD target, as an Engine's constructor would.
void Validate(const Options& options);

// Is handed each value that the engine materialises, by its key, in the source's shape. It may
// return a replacement, from which the engine goes on; a view of another value cannot be replaced.
using Observer = std::function<std::optional<Tensor>(const std::string& key, const Tensor& value)>;

// Lets a program run though the engine lacks some of its ops. All that leads up to such an op is
// computed while compiling, with no passes.
struct StandIn {
  // What the op gives for these operands: a list if it has several results. Empty to refuse the op.
  std::function<std::optional<Datum>(const Function&, const Op&, const std::vector<Datum>&)>
      results;
  // Is then told the keys of the op's tensors, and what the engine lacks.
  std::function<void(const Op&, const std::vector<std::string>& keys, const std::string& lack)>
      note;
};

// What one step of a run costs.
struct StepCost {
  std::string value;   // The key of what it computes. Empty for a step within an op.
  std::string kernel;  // One of Kernels().
  std::string type;    // Of its result, as it lies in memory.
  double operations;   // Two for each term of a product, as written; else one for each element.
  double bytes;        // Read and written, each counted once.
  double seconds = 0;
};

struct Costs {
  std::vector<StepCost> steps = {};
  size_t arena_bytes = 0;     // For activations and scratch memory.
  size_t live_bytes = 0;      // The most of those that any step needs at once.
  size_t constant_bytes = 0;  // The weights, packed or not, and the other constants.
};

//   Engine engine(ReadProgram("model.mlir"), {.threads = 2});
//   engine.BindWeights(ReadTensorFile("weights.safetensors").tensors);
//   const Tensor logits = engine.Run({image}).results[0];
//
// Its calls throw InputError and UnsupportedError. One engine serves one thread at a time.
class Engine {
 public:
  explicit Engine(Program program, const Options& options = {});
  // The same, without a copy of the program.
  Engine(std::shared_ptr<const Program> program, const Options& options);
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  // Takes the tensors that the program has a name for, and shares their memory.
  void BindWeights(const NamedTensors& weights);

  // After a run, the kernels have their own copy of most weights, in their own order. This lets go
  // of the others' memory. To compile again, as for other shapes, it needs BindWeights() again.
  void ReleaseWeights();

  void SetStandIn(StandIn stand_in);

  // Inputs are never written, and a number is passed as a tensor of rank 0. The first run
  // compiles, and so does any whose shapes or numbers differ from the last. If shapes or branches
  // depend on elements, so does a run where those are other integers, or are floats. Only a run
  // that compiles shows `observer` the folded constants.
  //
  // A step of decoding is compiled once for caches of any length, until they have doubled. To go on
  // from Caches() without a copy, leave all those inputs undefined. Unless there is an observer,
  // the results that are those caches are then undefined too.
  Outputs Run(const std::vector<Tensor>& inputs, const Observer& observer = {});

  // By argument: the caches that the last run has extended, if the engine keeps them, and any mask
  // of ones that the next step needs for them.
  std::map<size_t, Tensor> Caches() const;

  // Run() in parts, for a caller that wants each value only when it has a use for it. Start() shows
  // the constants, and returns the keys that are still to come. Step() computes one more buffer,
  // unless none is left, and Finish() all the rest.
  std::set<std::string> Start(const std::vector<Tensor>& inputs, Observer observer);
  bool Step();
  Outputs Finish();

  // Runs that many times, and gives each step's median time.
  Costs Measure(const std::vector<Tensor>& inputs, int runs);

  // The names of the passes that changed the program that last ran, and of the kernels it ran on.
  std::set<std::string_view> Reached() const;

  // How often it has compiled.
  int compilations() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct PassInfo {
  std::string_view name;
  std::string_view summary;
};

// The optimisations, in the order they apply. Any of them can be switched off.
std::span<const PassInfo> Passes();

// The pass that is less exact than a direct sum, and the fewest input channels that it takes on.
inline constexpr std::string_view kWinogradPass = "winograd";
inline constexpr int kWinogradChannels = 16;

// The kernels, and the paths through them that are chosen when compiling, on that SIMD target.
std::vector<std::string_view> Kernels(const std::string& simd = "");

// The instruction sets that this build has and this machine runs, best first.
std::vector<std::string> SimdTargets();

// What this machine can do with those threads and that SIMD target. It takes a moment to find out.
struct Peaks {
  double operations_per_second;  // In f32 multiply-adds, which count as two.
  double bytes_per_second;       // Read from main memory.
};
Peaks MeasurePeaks(const Options& options);

struct ValueSizes {
  double total_bytes = 0;
  double largest_bytes = 0;  // The steps within an op count too.
};

// Of what a run would compute, found without running it. The tensors among `inputs` need only a
// dtype and a shape. It ends at the first op that is invalid or unsupported, or that needs
// elements.
ValueSizes SizesOfValues(const Program& program, const Function& function,
                         const std::vector<Tensor>& inputs);

// Whether the engine has an operator, such as "aten.conv2d", for at least some operands.
bool Supports(std::string_view op_name);

// All names for which that holds.
std::set<std::string> Ops();

}  // namespace difftest::subject
