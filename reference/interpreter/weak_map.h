#pragma once

#include <ATen/core/Tensor.h>

#include <unordered_map>
#include <utility>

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

inline c10::weak_intrusive_ptr<c10::TensorImpl> WeakKey(const at::Tensor& x) {
  return c10::weak_intrusive_ptr(
      c10::intrusive_ptr<c10::TensorImpl>::reclaim_copy(x.unsafeGetTensorImpl()));
}

}  // namespace difftest::reference
