#pragma once

#include <ATen/core/Tensor.h>

#include <unordered_map>
#include <vector>

#include "reference/shadow/estimate.h"

namespace difftest::reference {

// Attaches data to LibTorch's objects without keeping their memory alive.
template <typename Key, typename Data>
class WeakMap {
 public:
  const Data* Find(const Key* key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &found->second.second;
  }
  void Set(const c10::weak_intrusive_ptr<Key>& key, Data data) {
    entries_.insert_or_assign(key._unsafe_get_target(), std::pair(key, std::move(data)));
  }
  void Erase(const Key* key) { entries_.erase(key); }
  void ForgetDead() {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.first.expired(); });
  }

 private:
  // The weak pointer keeps the address from being used again.
  std::unordered_map<const Key*, std::pair<c10::weak_intrusive_ptr<Key>, Data>> entries_;
};

// The Estimate of every storage that is not exact. It is kept in the storage's order, so each view
// finds its own part, and a write through one is seen by all.
class Shadows {
 public:
  // The operand is a snapshot: later writes do not change it.
  Operand Read(const at::Tensor& x) const;
  // Call this once `x` holds its new native contents.
  void Write(const at::Tensor& x, Estimate estimate);

  bool IsExact(const at::Tensor& x) const { return Find(x) == nullptr; }
  void ForgetDead() { estimates_.ForgetDead(); }

 private:
  const Estimate* Find(const at::Tensor& x) const {
    return estimates_.Find(x.storage().unsafeGetStorageImpl());
  }

  WeakMap<c10::StorageImpl, Estimate> estimates_;
};

}  // namespace difftest::reference
