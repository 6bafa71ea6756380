#include "reference/shadow/origins.h"

#include <algorithm>
#include <set>

#include "ir/op_name.h"
#include "reference/bounds/truncation.h"

namespace difftest::reference {
namespace {

using enum Origin;

// Without those that an expanded tensor repeats.
int64_t CountOf(const Operand& x) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < x.native.dim(); ++axis)
    count *= x.native.stride(axis) == 0 ? 1 : x.native.size(axis);
  return count;
}

Origin OfProduct(const Operand& a, const Operand& b) {
  if (IsOfFloat8(a.origin) && IsOfFloat8(b.origin)) return kProductsOfCodes;
  if (IsOfFloat8(a.origin) || IsOfFloat8(b.origin)) return kScaledCodes;
  const bool is_a_larger = CountOf(a) >= CountOf(b);
  const Operand& smaller = is_a_larger ? b : a;
  if (!FitsTensorCore(is_a_larger ? a : b)) return kOther;
  if (CountOf(smaller) > 1 && FitsTensorCore(smaller)) return kProductsOfHalves;
  return CountOf(a) != CountOf(b) ? kScaledHalves : kOther;
}

bool OnlyMoves(const Call& call) {
  static const std::set<std::string_view> kMovers = {
      "_unsafe_index",     "embedding", "im2col",
      "index_copy",        "index_put", "masked_select",
      "repeat_interleave", "scatter",   "select_scatter",
      "slice_scatter",     "tril",      "triu"};
  return call.Is(Trait::kPicks) || kMovers.contains(StemOf(call.name()));
}

// Numbers and zeros, as in padding or in a cache that is being filled, go with anything.
Origin OfMoved(const Call& call) {
  std::set<Origin> origins;
  const auto counts = [](const Operand& x) {
    return x.native.is_floating_point() && x.native.dim() > 0;
  };
  const auto is_other = [&](const Operand& x) {
    return counts(x) && x.origin == kOther && x.native.any().item<bool>();
  };
  for (size_t i = 0; i < call.size(); ++i) {
    for (const Operand& x : call.All(i)) {
      if (x.origin != kOther) origins.insert(x.origin);
    }
  }
  if (origins.empty() || call.Any(is_other)) return kOther;
  if (origins.size() == 1) return *origins.begin();
  return IsOfFloat8(*origins.begin()) ? kScaledCodes : kScaledHalves;
}

Origin OfResult(const Call& call) {
  const std::string_view stem = StemOf(call.name());
  if (stem == "mul") return OfProduct(call.At(0), call.At(1));
  if (stem == "div") {
    const Operand x = call.At(0);
    if (IsOfFloat8(x.origin)) return kScaledCodes;
    return CountOf(x) > CountOf(call.At(1)) && FitsTensorCore(x) ? kScaledHalves : kOther;
  }
  if (stem == "copy") return call.At(1).origin;
  return OnlyMoves(call) ? OfMoved(call) : kOther;
}

}  // namespace

Origin Origins::Of(const at::Tensor& x) const {
  if (c10::isFloat8Type(x.scalar_type()))
    return x.scalar_type() == at::kFloat8_e8m0fnu ? Origin::kOther : Origin::kCodes;
  const Origin* origin = origins_.Find(x.storage().unsafeGetStorageImpl());
  return origin != nullptr ? *origin : Origin::kOther;
}

void Origins::Set(const at::Tensor& x, Origin origin) {
  if (origin == Origin::kOther) return origins_.Erase(x.storage().unsafeGetStorageImpl());
  origins_.ForgetDead();
  origins_.Set(x.storage().getWeakStorageImpl(), origin);
}

void Origins::Follow(const Call& call) {
  if (call.result().is_floating_point()) Set(call.result(), OfResult(call));
}

}  // namespace difftest::reference
