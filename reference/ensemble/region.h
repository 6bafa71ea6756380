#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "ir/random.h"
#include "reference/expectation.h"
#include "reference/profile.h"

// What has been computed since the last adopted values, as a graph that can be run again. Each
// rerun makes errors of its own, such as a right engine could make. docs/design/ensemble.md has the
// model.
namespace difftest::reference {

// A tensor in each rerun, row-major; or a single one that all reruns share. Floats are in f32 where
// the program has them in half precision, and else in fp64.
class Runs : public std::vector<at::Tensor> {
 public:
  using vector::vector;

  const at::Tensor& In(size_t run) const { return size() == 1 ? front() : at(run); }
  bool varies() const { return size() > 1; }
};

inline constexpr size_t kFewestRuns = 8;

// What a sum of terms with one sign loses on a tensor core, flat and in fp64. Each may be
// undefined.
struct Losses {
  at::Tensor truncated = {};  // At most.
  at::Tensor fast = {};       // Exactly, if it is a float8 sum that is never moved to f32.
};

// A quiet run has no error but one of these.
enum class Quiet : uint8_t { kTruncatedSums, kFastSums, kSkippedCasts };

// What a node is rerun with.
struct Draw {
  size_t runs = 0;
  Random random;
  // One further run cuts off the bits that a product's operands lose, where the others round.
  bool has_truncating_run = false;
  bool is_read_as_bits = false;           // See RegionNode.
  bool is_unsettled = false;              // Set by an op that leaves an element undefined.
  std::optional<Ranking> inherited = {};  // That of its only input.
  std::optional<Ranking> ranking = {};    // Set by an op that ranks, or that hands indices on.
  Losses losses = {};                     // Set by a sum that has them.
  bool tips_codes = false;                // Set by a cast to float8 whose operand varies.
  std::optional<Quiet> quiet = {};
  at::Tensor quiet_loss = {};  // What a quiet run adds to the node's result, if it is defined.

  bool Truncates(size_t run) const { return has_truncating_run && run + 1 == runs; }
};

// One tensor of a region. It holds the exact operands of its call, and no other value.
struct RegionNode {
  using Compute = std::function<Runs(const std::vector<Runs>& inputs, Draw& draw)>;

  RegionNode(std::vector<std::shared_ptr<RegionNode>> sources, int64_t count, Compute how);
  RegionNode(const RegionNode&) = delete;
  RegionNode& operator=(const RegionNode&) = delete;
  ~RegionNode();

  std::vector<std::shared_ptr<RegionNode>> inputs;
  int64_t elements;
  Compute compute;
  uint64_t depth = 0;
  bool is_index = false;     // Its integers name places, so one that is near is no better than any.
  bool is_shuffled = false;  // They are those of an unsorted top k, so its reruns try few orders.
  bool is_read_as_bits =
      false;  // So its last digit may decide a step, as in a quantizer made by hand.
  bool is_unsettled = false;            // Its reruns have come by an element that may be anything.
  std::optional<Ranking> ranking = {};  // Once it has been rerun.
  Runs kept = {};  // If a later region will need it. It then has no inputs any more.
  std::map<Quiet, at::Tensor> kept_quiet = {};  // Its value in each quiet run that there was.
};

// The seeds are fixed, so that a verdict repeats. If the profile narrows the operands of products,
// the last run is the one that truncates them. The result's `kept_quiet` has the quiet runs
// that concern the region. Throws what LibTorch throws.
Runs Rerun(const std::shared_ptr<RegionNode>& result, const Profile& profile);

}  // namespace difftest::reference
