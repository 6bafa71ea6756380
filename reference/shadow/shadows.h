#pragma once

#include <ATen/core/Tensor.h>

#include "reference/interpreter/weak_map.h"
#include "reference/shadow/estimate.h"

namespace difftest::reference {

// The Estimate of every storage that is not exact. It is kept in the storage's order, so each view
// finds its own part, and a write through one is seen by all.
class Shadows {
 public:
  // The operand is a snapshot: later writes do not change it.
  Operand Read(const at::Tensor& x) const;
  // Call this once `x` holds its new native contents.
  void Write(const at::Tensor& x, Estimate estimate);

  bool IsExact(const at::Tensor& x) const { return Find(x) == nullptr; }
  // Whether no op is behind it that reruns would repeat. Only a float may have an error then.
  bool StartsRegion(const at::Tensor& x) const {
    const Estimate* stored = Find(x);
    return stored == nullptr || (x.is_floating_point() && stored->is_bounded && !stored->node);
  }
  void ForgetDead() { estimates_.ForgetDead(); }

 private:
  struct Shadow : Estimate {
    at::ScalarType type;  // That it was written as.
  };

  const Shadow* Find(const at::Tensor& x) const {
    return estimates_.Find(x.storage().unsafeGetStorageImpl());
  }

  WeakMap<c10::StorageImpl, Shadow> estimates_;
};

}  // namespace difftest::reference
