#pragma once

#include "reference/bounds/call.h"
#include "reference/interpreter/weak_map.h"

namespace difftest::reference {

// The Origin of every storage. A reference widens float8 and multiplies in f32, where the kernel
// that it stands for multiplies the codes.
class Origins {
 public:
  Origin Of(const at::Tensor& x) const;
  void Set(const at::Tensor& x, Origin origin);
  // For the call's present result.
  void Follow(const Call& call);

 private:
  WeakMap<c10::StorageImpl, Origin> origins_;
};

}  // namespace difftest::reference
