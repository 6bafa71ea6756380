#include "reference/shadow/origins.h"

#include <algorithm>

#include "ir/op_name.h"

namespace difftest::reference {
namespace {

Origin OfResult(const Call& call) {
  const std::string_view stem = StemOf(call.name());
  if (stem == "mul" || stem == "div") {
    const Origin left = call.At(0).origin;
    const Origin right = stem == "mul" ? call.At(1).origin : Origin::kOther;
    if (IsOfFloat8(left) && IsOfFloat8(right)) return Origin::kProductsOfCodes;
    if (IsOfFloat8(left) || IsOfFloat8(right)) return Origin::kScaledCodes;
    const bool has_number = call.At(0).native.numel() == 1 || call.At(1).native.numel() == 1;
    return stem == "mul" && !has_number ? Origin::kProducts : Origin::kOther;
  }
  if (!call.Is(Trait::kPicks) && stem != "repeat_interleave") return Origin::kOther;
  if (stem == "copy") return call.At(1).origin;
  const auto any_float = [&](bool (*is)(const Operand&)) {
    return call.Any([&](const Operand& x) { return x.native.is_floating_point() && is(x); });
  };
  if (!any_float([](const Operand& x) { return IsOfFloat8(x.origin); }) ||
      any_float([](const Operand& x) { return !IsOfFloat8(x.origin) && x.native.dim() > 0; }))
    return Origin::kOther;
  return any_float([](const Operand& x) { return x.origin > Origin::kCodes; })
             ? Origin::kScaledCodes
             : Origin::kCodes;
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
