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
  // By key: the subject's values, for the ops that are random or that the reference lacks.
  NamedTensors stand_ins = {};
};

std::string LibTorchVersion();
void SetThreads(int threads);
// For a process that ends without its libraries' destructors. OpenMP keeps a file in /dev/shm.
void ReleaseThreads();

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

}  // namespace difftest::reference
