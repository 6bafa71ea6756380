#include "reference/bounds/truncation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace difftest::reference {
namespace {

bool HasCores(const Call& call) {
  return call.profile().gpu != Gpu::kNone && call.working_type() == DType::kF32;
}

Truncation OfFloat8(const Profile& profile, bool is_scaled) {
  const TensorCore core = CoreOf(profile.gpu, CoreFormat::kFloat8);
  return {profile.accumulates_fast ? core.WithSpan(0) : core, is_scaled};
}

}  // namespace

bool FitsTensorCore(const Operand& x) {
  if (x.origin != Origin::kOther || x.native.itemsize() <= 2) return true;
  const at::Tensor dense =
      x.native.is_non_overlapping_and_dense() ? x.native : x.native.contiguous();
  const auto fits = [](double y) {
    constexpr int kSpareBits = formats::kF64.fraction_bits - formats::kTf32.fraction_bits;
    return std::bit_cast<uint64_t>(y) % (uint64_t{1} << kSpareBits) == 0;
  };
  if (dense.scalar_type() == at::kFloat)
    return std::ranges::all_of(std::span(dense.const_data_ptr<float>(), dense.numel()), fits);
  return dense.scalar_type() == at::kDouble &&
         std::ranges::all_of(std::span(dense.const_data_ptr<double>(), dense.numel()), fits);
}

std::optional<Truncation> Truncation::OfProduct(const Call& call, const Operand& a,
                                                const Operand& b, Profile::Inputs inputs) {
  const Profile& profile = call.profile();
  if (!HasCores(call)) return std::nullopt;
  const bool is_scaled = std::ranges::any_of(std::array{a.origin, b.origin}, [](Origin origin) {
    return origin != Origin::kOther && origin != Origin::kCodes;
  });
  if (IsOfFloat8(a.origin) && IsOfFloat8(b.origin)) return OfFloat8(profile, is_scaled);
  const bool narrows =
      inputs != Profile::Inputs::kExact || (profile.storage && IsHalf(*profile.storage));
  if (!narrows && (!FitsTensorCore(a) || !FitsTensorCore(b))) return std::nullopt;
  const bool is_tf32 = inputs == Profile::Inputs::kTf32 && a.native.itemsize() > 2;
  return Truncation{CoreOf(profile.gpu, is_tf32 ? CoreFormat::kTf32 : CoreFormat::kHalf),
                    is_scaled};
}

std::optional<Truncation> Truncation::OfReduction(const Call& call, const Operand& terms) {
  if (!HasCores(call)) return std::nullopt;
  if (terms.origin == Origin::kProductsOfCodes) return OfFloat8(call.profile(), true);
  if (terms.origin != Origin::kProductsOfHalves || terms.native.itemsize() <= 2)
    return std::nullopt;
  return Truncation{CoreOf(call.profile().gpu, CoreFormat::kHalf)};
}

double Truncation::WorstShare(double count) const {
  const double blocks = std::ceil(count / core.block);
  return (count + blocks) * PowerOfTwo(-core.aligned_bits) + blocks * PowerOfTwo(-core.kept_bits);
}

double Truncation::Replay(const Terms& terms) const {
  const double start = std::accumulate(terms.addends.begin(), terms.addends.end(), 0.0);
  const double exact = std::accumulate(terms.main.begin(), terms.main.end(), start);
  const std::vector<double> ones(terms.main.size(), 1);
  const auto error_of = [&](const std::vector<double>& order) {
    double sum = start;
    MultiplyAndAdd(core.WithSpan(0), {order, ones, std::ssize(order)}, {&sum, 1});
    return std::abs(sum - exact);
  };
  return std::max(error_of(terms.main), error_of({terms.main.rbegin(), terms.main.rend()}));
}

}  // namespace difftest::reference
