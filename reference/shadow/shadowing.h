#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "reference/bounds/call.h"
#include "reference/composites/composer.h"
#include "reference/definitions/definitions.h"
#include "reference/interpreter/results.h"
#include "reference/lock_step.h"
#include "reference/shadow/origins.h"
#include "reference/shadow/provenance.h"
#include "reference/shadow/shadows.h"

namespace difftest::reference {

// A LockStep as the drivers in this folder see it, with LibTorch's types.
class Shadowing {
 public:
  Shadowing(Profile profile, bool keeps_bounds);

  const Profile& profile() const { return *profile_; }

  // For a driver that has its own way to call LibTorch, or its own default dtype.
  void RunOn(Composer::Context native) { native_ = std::move(native); }
  const Composer::Context& native() const { return native_; }
  // For the calls within a composite, so that they are shadowed.
  Composer::Context ContextFor(const Op* op);

  // One call of LibTorch, on boxed arguments.
  void Apply(const Operator& callee, Stack& stack);
  // One op, whose calls `run` makes. `callee` is null for a composite. `key_of` names its results.
  std::vector<Site> Run(const Op& op, const Operator* callee, Stack& stack,
                        const std::function<void(Stack&)>& run,
                        const std::function<std::string(const Result&)>& key_of);
  // After a cast, a copy or an overwrite.
  Site Move(const Op& op, const at::Tensor& from, const at::Tensor& to);
  Site Output(Site::Kind kind, size_t index, const at::Tensor& x);

  // `x` is state that the subject kept to itself, and whose value in fp64 is `truth`.
  void AssumeHidden(const at::Tensor& x, const at::Tensor& truth);
  // `x` is a large weight that was dequantized without a shadow.
  void AssumeRoundedOnce(const at::Tensor& x);

  Expectation Expect(const at::Tensor& x) const;
  void Adopt(const Site& site, const Tensor& value);

 private:
  Site Numbered(Site site, const at::Tensor& x);
  Estimate EstimateOf(const Operator& callee, const Call& call);
  std::vector<Operand> Follow(const Definition& definition, const Stack& arguments);
  void AllowTolerance(const Op& op, const at::Tensor& x);
  Operand Read(const at::Tensor& x) const;
  // With the rounding to the profile's storage format.
  Operand Stored(Operand x) const;
  Operand StoredIfExact(Operand x) const;
  // With the rounding of a product's weights, if that op's scale may become a part of them.
  Operand FoldedInto(const Operator& callee, Operand x) const;
  void NoteScale(const Op& op, const Stack& operands, const Stack& results);

  std::shared_ptr<const Profile> profile_;  // Reruns may outlive this.
  bool keeps_bounds_;
  QuantizedTensors quantized_;
  Composer::Context native_;
  Shadows shadows_;
  Provenance provenance_;
  Origins origins_;
  WeakMap<c10::StorageImpl, double> scales_;  // See Operand::scale.
  size_t sites_ = 0;
};

}  // namespace difftest::reference
