#include "reference/bounds/truncation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace difftest::reference {
namespace {

// Whether a tensor core can take it as it is: a reference often widens its operands first.
bool FitsTf32(const Operand& x) {
  if (x.native.scalar_type() != at::kFloat || x.origin != Origin::kOther) return true;
  constexpr int kLowBits = (1 << (formats::kF32.fraction_bits - formats::kTf32.fraction_bits)) - 1;
  const at::Tensor dense =
      x.native.is_non_overlapping_and_dense() ? x.native : x.native.contiguous();
  return std::ranges::all_of(std::span(dense.const_data_ptr<float>(), dense.numel()),
                             [](float y) { return (std::bit_cast<int32_t>(y) & kLowBits) == 0; });
}

bool HasCores(const Call& call) {
  return call.profile().gpu != Gpu::kNone && call.working_type() == DType::kF32;
}

Truncation OfFloat8(const Profile& profile, bool is_scaled) {
  const TensorCore core = CoreOf(profile.gpu, CoreFormat::kFloat8);
  return {profile.accumulates_fast ? core.WithSpan(0) : core, is_scaled};
}

}  // namespace

std::optional<Truncation> Truncation::OfProduct(const Call& call, const Operand& a,
                                                const Operand& b, Profile::Inputs inputs) {
  const Profile& profile = call.profile();
  if (!HasCores(call)) return std::nullopt;
  const bool is_scaled = std::max(a.origin, b.origin) > Origin::kCodes;
  if (a.origin != Origin::kOther && b.origin != Origin::kOther) return OfFloat8(profile, is_scaled);
  const bool narrows =
      inputs != Profile::Inputs::kExact || (profile.storage && IsHalf(*profile.storage));
  if (!narrows && (!FitsTf32(a) || !FitsTf32(b))) return std::nullopt;
  const bool is_tf32 = inputs == Profile::Inputs::kTf32 && a.native.scalar_type() == at::kFloat;
  return Truncation{CoreOf(profile.gpu, is_tf32 ? CoreFormat::kTf32 : CoreFormat::kHalf),
                    is_scaled};
}

std::optional<Truncation> Truncation::OfReduction(const Call& call, const Operand& terms) {
  if (!HasCores(call) || terms.origin != Origin::kProducts) return std::nullopt;
  return OfFloat8(call.profile(), true);
}

double Truncation::WorstShare(double count) const {
  const double blocks = std::ceil(count / core.block);
  return (count + blocks) * PowerOfTwo(-core.aligned_bits) + blocks * PowerOfTwo(-core.kept_bits);
}

double Truncation::Replay(const Terms& terms, int64_t span) const {
  const double start = std::accumulate(terms.addends.begin(), terms.addends.end(), 0.0);
  const double exact = std::accumulate(terms.main.begin(), terms.main.end(), start);
  const std::vector<double> ones(terms.main.size(), 1);
  const auto error_of = [&](const std::vector<double>& order) {
    double sum = start;
    MultiplyAndAdd(core.WithSpan(span), {order, ones, std::ssize(order)}, {&sum, 1});
    return std::abs(sum - exact);
  };
  return std::max(error_of(terms.main), error_of({terms.main.rbegin(), terms.main.rend()}));
}

}  // namespace difftest::reference
