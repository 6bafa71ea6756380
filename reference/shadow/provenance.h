#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <vector>

#include "reference/interpreter/tensors.h"
#include "reference/interpreter/weak_map.h"

namespace difftest::reference {

// Which sites each tensor depends on: the one that made it, and the last that wrote its storage.
class Provenance {
 public:
  void AddSources(const at::Tensor& x, std::vector<size_t>& sources) const {
    for (const size_t* site : {makers_.Find(x.unsafeGetTensorImpl()),
                               writers_.Find(x.storage().unsafeGetStorageImpl())}) {
      if (site != nullptr && std::ranges::count(sources, *site) == 0) sources.push_back(*site);
    }
  }

  void Note(const at::Tensor& x, size_t site, bool wrote) {
    makers_.Set(WeakKey(x), site);
    if (wrote) writers_.Set(x.storage().getWeakStorageImpl(), site);
  }

  void ForgetDead() {
    makers_.ForgetDead();
    writers_.ForgetDead();
  }

 private:
  WeakMap<c10::TensorImpl, size_t> makers_;
  WeakMap<c10::StorageImpl, size_t> writers_;
};

}  // namespace difftest::reference
