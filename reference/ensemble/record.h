#pragma once

#include <functional>
#include <memory>

#include "reference/bounds/call.h"
#include "reference/ensemble/region.h"

// The kinds of node that a region is made of.
namespace difftest::reference {

// The call's present result, with the op's own likely error and the rounding of its store.
// `estimate` is that of the result.
std::shared_ptr<RegionNode> RecordCall(const Call& call, const Estimate& estimate);

// `x` with a further error of up to `bound`, which broadcasts.
std::shared_ptr<RegionNode> RecordError(const Operand& x, const at::Tensor& bound);

// The same for an error that may be all of `bound`, and alike in every op that has it.
std::shared_ptr<RegionNode> RecordApproximation(const Operand& x, const at::Tensor& bound);

// `x` where it may be stored in a narrower dtype on its way.
std::shared_ptr<RegionNode> RecordRounding(const Operand& x, DType dtype);

// The same where only a profile narrows it.
std::shared_ptr<RegionNode> RecordStorage(const Operand& x, const Profile& profile);

// What `x` may have been before it was rounded, which is within its error.
std::shared_ptr<RegionNode> RecordUnrounding(const Operand& x);

// What `move` makes of the elements of these, in each run alike.
using Movement = std::function<at::Tensor(const std::vector<at::Tensor>&)>;
std::shared_ptr<RegionNode> RecordMovement(const std::vector<Operand>& operands, int64_t elements,
                                           Movement move);

}  // namespace difftest::reference
