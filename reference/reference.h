#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "ir/tensor.h"
#include "reference/profile.h"

// Runs a Program as written on LibTorch. This header is free of LibTorch's own, which are slow to
// compile. Every run throws InputError, with the op's line, where the program is invalid, and
// UnsupportedError where LibTorch lacks an op.
namespace difftest::reference {

// A function with all that it needs to run. The tensors are never written.
struct Job {
  const Program* program = nullptr;
  const Function* function = nullptr;
  std::vector<Tensor> weights;  // One for each of Program::weights.
  std::vector<Tensor> inputs;
  std::optional<int> frame = {};  // Its place in a clip, from 0.
  // By argument: the fp64 value of an input that an earlier frame computed, and whose error is
  // unknown. Nothing that depends on it has a bound.
  std::map<size_t, Tensor> true_inputs = {};
  Profile profile = {};
};

std::string LibTorchVersion();
void SetThreads(int threads);

// For a thread that runs the fuzzer's cases. oneDNN is switched off, since it generates code for
// each new shape, which takes longer than a small case does in all. Warnings are not printed.
void ExpectSmallCases();

// Whether LibTorch has the operator, or it can be composed of those that LibTorch has.
bool Supports(std::string_view op_name);

// Whether what the operator gives is exact, or has a derived bound.
bool HasBound(std::string_view op_name);

// Whether its result may be an operand, or a view of one.
bool MayAlias(std::string_view op_name);

// The overloads that LibTorch tags as core ATen.
struct CoreOp {
  std::string name;
  std::string_view left_out_as = {};  // "backward" or "random", if inference has no use for it.
};
std::vector<CoreOp> CoreOps();

// One operator on operands of its own: a list if it has several results. Empty if LibTorch lacks
// it, or if later writes would have to show through its result.
std::optional<Datum> RunAlone(const Program& program, const Function& function, const Op& op,
                              const std::vector<Datum>& operands);

// The places of a PyTorch operator's operands that may name a float dtype.
std::vector<size_t> DTypeOperands(std::string_view op_name);

// Says that the weight behind an operand has just been multiplied in place.
struct Rescaling {
  size_t operand;
  double gain;
};

// Sees an operator's first result if that is a new tensor of floats. After a Rescaling, the
// operator runs again.
using Probe = std::function<std::optional<Rescaling>(const Op& op, const Tensor& result)>;

// LibTorch alone, at the program's own precision.
class Native {
 public:
  explicit Native(Job job, Probe probe = {});
  Native(const Native&) = delete;
  Native& operator=(const Native&) = delete;
  ~Native();

  Outputs Run();

 private:
  class Runner;
  std::unique_ptr<Runner> runner_;
};

// A place in a run where there is a tensor. Sites are numbered from 0 in the order they come.
struct Site {
  enum class Kind : uint8_t {
    kComputed,      // An operator allocated or wrote it.
    kView,          // An operator made a view of another.
    kPlumbing,      // A cast, a copy or an overwrite.
    kResult,        // The function returns it, as result `index`.
    kMutatedInput,  // The final contents of argument `index`.
  };

  Kind kind = Kind::kComputed;
  const Function* function = nullptr;
  const Op* op = nullptr;  // Null for a result or a mutated input.
  std::string key;
  std::vector<size_t> sources;  // The sites that it directly depends on.
  size_t index = 0;
};

// The rows of values that a tensor of indices was picked from.
struct Ranking {
  Tensor values;            // In fp64.
  Tensor reach;             // How far a right engine's may be from each.
  Tensor starts;            // For each index: where its row begins among them.
  int64_t length = 0;       // Of a row,
  int64_t step = 1;         // and the way from one of its elements to the next.
  bool may_repeat = false;  // Several indices may name one element, as those of a pool do.
};

// A region's result in several runs, each of which makes errors that a right engine could make.
struct Reruns {
  std::vector<Tensor> results = {};  // None if the region cannot be run again.
  Tensor truncated = {};  // Of one more, if the profile lets a product cut its operands short.
  bool are_indices = false;
  // An op has left an element undefined. No runs can try all that it may be.
  bool are_unsettled = false;
  std::optional<Ranking> ranking = {};  // Of indices that have at most been moved or cast since.
};

// What the tensor at a site should be.
struct Expectation {
  Tensor native;  // LibTorch's result, in the right dtype.
  Tensor oracle;  // In fp64; or `native` itself where that is exact.
  Tensor bound;   // In fp64: the error that a right implementation can make. Undefined means 0.
  // False if an op since the last adopted value has no bound, or if the bound grew too wide to
  // tell anything. Only reruns can then judge it.
  bool is_bounded = true;
  // If set, gives an element's bound once its sum has been replayed in f32 in several orders. That
  // is never less than `bound`, and costs too much to do for every element.
  std::function<double(int64_t index)> replay = {};
  // Set where reruns may tell more than the bound. They cost many passes over the region, once.
  std::function<Reruns()> rerun = {};
  Tensor slack = {};  // In fp64: what a user's tolerance allows beyond the reruns' errors.
  // Along it the elements may come in any order. The tensors here have them sorted.
  std::optional<size_t> unordered_axis = {};
};

// Is called at every site. If it returns a tensor of the right type, the run goes on from that.
using Witness =
    std::function<std::optional<Tensor>(const Site&, const std::function<Expectation()>&)>;

// Runs natively with the oracle and its bound alongside.
Outputs RunInLockStep(const Job& job, const Witness& witness);

// Runs natively and in fp64, each from its own values, with no bounds. It adopts nothing.
Outputs RunFreely(const Job& job, const Witness& witness);

}  // namespace difftest::reference
