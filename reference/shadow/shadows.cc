#include "reference/shadow/shadows.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "reference/bounds/sum.h"
#include "reference/ensemble/record.h"
#include "reference/ensemble/rerun_call.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference {
namespace {

// Where a view lies in its storage.
struct Layout {
  Layout(const at::Tensor& view)  // NOLINT(google-explicit-constructor): a view stands for it.
      : sizes(view.sizes()), strides(view.strides()), offset(view.storage_offset()) {}

  at::DimVector sizes;
  at::DimVector strides;
  int64_t offset;
};

// The part of a storage-ordered tensor that `view` covers.
at::Tensor PartOf(const at::Tensor& whole, const Layout& view) {
  return whole.as_strided(view.sizes, view.strides, whole.storage_offset() + view.offset);
}

// A copy of `whole` with `part` in that place. Elements that a view repeats are written once.
at::Tensor WithPart(const at::Tensor& whole, const Layout& view, const at::Tensor& part) {
  const auto once = [&](at::Tensor y) {
    for (size_t axis = 0; axis < view.strides.size(); ++axis)
      y = view.strides[axis] == 0 ? y.slice(static_cast<int64_t>(axis), 0, 1) : y;
    return y;
  };
  at::Tensor result = whole.clone(at::MemoryFormat::Contiguous);
  once(PartOf(result, view)).copy_(once(part.reshape(view.sizes)));
  return result;
}

// What `view`'s sizes and strides pick out of the estimate.
Estimate Through(const Estimate& whole, const at::Tensor& view) {
  Estimate part = whole;
  part.unordered = nullptr;
  if (part.exact_powers)
    part.exact_powers->where = PartOf(part.exact_powers->where, view).contiguous();
  if (part.lost_if_scaled.defined())
    part.lost_if_scaled = PartOf(part.lost_if_scaled, view).contiguous();
  part.value = PartOf(whole.value, view).contiguous();
  if (whole.node) {
    part.node = RecordMovement(
        {{view, whole}}, view.numel(),
        [place = Layout(view)](const auto& x) { return PartOf(x[0], place).contiguous(); });
  }
  if (whole.sum) {
    const auto sum = std::make_shared<Sum>(*whole.sum);
    sum->magnitude = PartOf(whole.sum->magnitude, view);
    if (sum->carried.defined())
      sum->carried = PartOf(whole.sum->carried.expand_as(whole.sum->magnitude).contiguous(), view);
    if (sum->terms)
      sum->terms = [view, terms = whole.sum->terms](int64_t i) {
        return terms(StorageIndex(view, i));
      };
    sum->magnitude = sum->magnitude.contiguous();
    part.sum = sum;
  }
  if (whole.error)
    part.error = [view, error = whole.error](Tier tier) {
      return PartOf(error(tier), view).contiguous();
    };
  if (whole.replay)
    part.replay = [view, replay = whole.replay](int64_t i) {
      return replay(StorageIndex(view, i));
    };
  return part;
}

// For an `x` that covers its storage: the view of a row-major copy that is in the storage's order.
at::Tensor InStorageOrder(const at::Tensor& x) {
  std::vector<int64_t> axes(x.dim());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](int64_t axis) { return x.stride(axis); });
  return x.new_empty(x.sizes()).permute(axes);
}

// The bytes of a storage of `type`, seen as another dtype. Only reruns can follow an error there.
Operand Reinterpreted(const at::Tensor& view, const Estimate& whole, at::ScalarType type) {
  Estimate bits = {.value = Operand{view}.Value().clone(at::MemoryFormat::Contiguous),
                   .is_bounded = false};
  const bool fits = whole.value.numel() * c10::elementSize(type) == view.storage().nbytes() &&
                    view.storage().nbytes() % view.itemsize() == 0;
  if (!whole.node || !fits) return {view, bits};
  whole.node->is_read_as_bits = true;
  bits.node = RecordMovement(
      {{view, whole}}, view.numel(),
      [type, place = Layout(view), as = view.scalar_type(), held = RerunType(view)](const auto& x) {
        return PartOf(x[0].flatten().to(type).view(as), place).to(held).contiguous();
      });
  return {view, bits};
}

}  // namespace

Operand Shadows::Read(const at::Tensor& x) const {
  const Shadow* stored = Find(x);
  if (stored == nullptr) return {Snapshot(x)};
  if (stored->type != x.scalar_type() || stored->value.numel() != WholeStorage(x).numel())
    return Reinterpreted(Snapshot(x), *stored, stored->type);
  if (IsWholeStorage(x)) return {Snapshot(x), *stored};

  const at::Tensor view = Snapshot(x);
  return {view, Through(*stored, view)};
}

void Shadows::Write(const at::Tensor& x, Estimate estimate) {
  const bool covers = CoversStorage(x);
  const c10::StorageImpl* storage = x.storage().unsafeGetStorageImpl();
  if (estimate.is_exact() && (covers || IsExact(x))) return estimates_.Erase(storage);

  if (covers && !x.is_contiguous()) estimate = Through(estimate, InStorageOrder(x));
  if (!covers) {
    const Operand before = Read(WholeStorage(x));
    const Operand part = {x, estimate};
    const bool is_bounded = estimate.is_bounded && before.estimate.is_bounded;
    const at::Tensor error = WithPart(before.Error(), x, part.Error());
    if (estimate.is_exact() && is_bounded && !error.any().item<bool>())
      return estimates_.Erase(storage);
    estimate = {.value = WithPart(before.Value(), x, part.Value()),
                .error = is_bounded ? Fixed(error) : nullptr,
                .products = std::max(estimate.products, before.estimate.products),
                .is_bounded = is_bounded,
                .is_unrounded = estimate.is_unrounded || before.estimate.is_unrounded};
    if (before.estimate.node || part.estimate.node) {
      estimate.node = RecordMovement(
          {before, {Snapshot(x), part.estimate}}, before.native.numel(),
          [place = Layout(x)](const auto& both) { return WithPart(both[0], place, both[1]); });
    }
  }
  estimates_.Set(x.storage().getWeakStorageImpl(), {std::move(estimate), x.scalar_type()});
}

}  // namespace difftest::reference
