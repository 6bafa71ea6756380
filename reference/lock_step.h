#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "reference/expectation.h"
#include "reference/reference.h"

namespace at {
class Tensor;
}

namespace difftest::reference {

// One of LibTorch's tensors. What is known of it is forgotten with the last handle.
using Handle = std::shared_ptr<const at::Tensor>;

// A place in a run where there is a tensor.
struct Site {
  enum class Kind : uint8_t {
    kComputed,      // An operator allocated or wrote it.
    kView,          // An operator made a view of another.
    kPlumbing,      // A cast, a copy or an overwrite.
    kResult,        // The function returns it, as result `index`.
    kMutatedInput,  // The final contents of argument `index`.
  };

  Kind kind = Kind::kComputed;
  std::string op = {};  // Empty for an output.
  int line = 0;
  std::string key = {};
  size_t index = 0;
  bool is_returned = false;          // It is known already that it will be an output.
  size_t id = 0;                     // From 0, in the order they come.
  size_t first_of_op = 0;            // The id of its op's first result.
  std::vector<size_t> sources = {};  // The sites that it directly depends on.
  Handle value = {};
  std::string stand_in = {};  // Why there is no right value, and the subject's has been taken.

  bool is_output() const { return kind == Kind::kResult || kind == Kind::kMutatedInput; }
};

using CallArgument =
    std::variant<Constant, std::vector<int64_t>, std::vector<double>, Handle, std::vector<Handle>>;

class Shadowing;

// Runs the ops that it is handed on LibTorch, with the fp64 oracle and its bound alongside. It
// holds the tensors that are live and the region that is still open, and shares nothing with
// another.
class LockStep {
 public:
  enum class Bounds : uint8_t { kKept, kNone };

  explicit LockStep(Profile profile = {}, Bounds bounds = Bounds::kKept);
  LockStep(const LockStep&) = delete;
  LockStep& operator=(const LockStep&) = delete;
  ~LockStep();

  const Profile& profile() const;

  // An exact value. `x` itself is never written.
  static Handle Input(const Tensor& x);
  // Gives a site for each tensor that the op gives. Arguments that have defaults may be left out.
  // Throws InputError if the call is invalid, and UnsupportedError if LibTorch lacks the op.
  std::vector<Site> Apply(const std::string& op, const std::vector<CallArgument>& arguments);
  Site Return(const Handle& value, size_t index);

  // Hands itself each op of the job, and shows `visit` each site before the next op runs.
  Outputs Run(const Job& job, const std::function<void(const Site&)>& visit);

  Expectation Expect(const Site& site) const;
  // Later ops go on from `value`, as the subject did, if it is of the right type.
  void Adopt(const Site& site, const Tensor& value);

 private:
  std::unique_ptr<Shadowing> shadowing_;
};

}  // namespace difftest::reference
