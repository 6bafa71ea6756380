#include "reference/shadow/shadows.h"

#include <utility>

#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

// The part of a storage-ordered tensor that `view` covers.
at::Tensor PartOf(const at::Tensor& whole, const at::Tensor& view) {
  return whole.as_strided(view.sizes(), view.strides(),
                          whole.storage_offset() + view.storage_offset());
}

at::Tensor WholeStorage(const at::Tensor& x) {
  return x.as_strided({static_cast<int64_t>(x.storage().nbytes() / x.itemsize())}, {1}, 0);
}

}  // namespace

Operand Shadows::Read(const at::Tensor& x) const {
  const Estimate* stored = Find(x);
  if (stored == nullptr) return {Snapshot(x)};
  // The same bytes seen as another dtype.
  if (stored->value.numel() != WholeStorage(x).numel() ||
      stored->value.is_floating_point() != x.is_floating_point()) {
    return {Snapshot(x),
            {.value = Operand{x}.Value().clone(at::MemoryFormat::Contiguous), .is_bounded = false}};
  }
  if (IsWholeStorage(x)) return {Snapshot(x), *stored};

  Estimate part = {.value = PartOf(stored->value, x).contiguous(),
                   .products = stored->products,
                   .is_bounded = stored->is_bounded};
  if (stored->error) part.error = Fixed(PartOf(stored->error(Tier::kWorst), x));
  return {Snapshot(x), part};
}

void Shadows::Write(const at::Tensor& x, Estimate estimate) {
  const bool covers = CoversStorage(x);
  if (estimate.is_exact() && (covers || IsExact(x)))
    return estimates_.Erase(x.storage().unsafeGetStorageImpl());

  if (!IsWholeStorage(x)) {
    const Operand before = Read(WholeStorage(x));
    const Operand part = {x, estimate};
    const at::Tensor value = before.Value().clone();
    const at::Tensor error = before.Error().clone(at::MemoryFormat::Contiguous);
    PartOf(value, x).copy_(part.Value());
    PartOf(error, x).copy_(part.Error());
    estimate = {.value = value,
                .error = Fixed(error),
                .products = std::max(estimate.products, covers ? 0 : before.estimate.products),
                .is_bounded = estimate.is_bounded && (covers || before.estimate.is_bounded)};
  }
  estimates_.Set(x.storage().getWeakStorageImpl(), std::move(estimate));
}

}  // namespace difftest::reference
