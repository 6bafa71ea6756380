#include <cmath>

#include "reference/bounds/rules.h"

namespace difftest::reference {
namespace {

// Every input reaches every output through rounded twiddle factors, so an FFT's error goes by the
// sum of all inputs. A plain DFT also rounds partial sums, which stay about as small as the largest
// output.
Estimate Fourier(const Call& call) {
  const Operand x = call.At("self");
  const bool is_forward = call.name() == "aten._fft_r2c";
  const at::Tensor signal = is_forward ? x.native : call.result();
  std::vector<int64_t> axes;
  double length = 1;
  double twiddles = 0;
  double additions = 0;
  for (const int64_t axis : call["dim"].toIntVector()) {
    axes.push_back(c10::maybe_wrap_dim(axis, signal.dim()));
    const auto size = static_cast<double>(signal.size(axis));
    length *= size;
    twiddles += 8 * (1 + std::log2(size));
    additions += size;
  }
  const auto total = [&](const at::Tensor& y) {
    // Half of a spectrum stands for the other half too.
    return is_forward ? y.sum(axes, true).unsqueeze(-1) : 2 * y.sum(-1).sum(axes, true);
  };
  const at::Tensor value = call.Oracle();
  at::Tensor partial = value.view(call.result().sizes()).abs().amax(axes, true);
  if (is_forward) partial = partial.amax(-1, true);
  const at::Tensor size = total(x.Value().abs() + x.Error());
  const double scale = std::pow(length, -0.5 * static_cast<double>(call["normalization"].toInt()));
  const at::Tensor error = (size * (twiddles * scale) + partial * (additions / 2)) * call.unit() +
                           total(x.Error()) * scale +
                           size.sign() * (length * (twiddles + 2 * additions) * call.tiny());
  return {.value = value,
          .error = Fixed(
              error.where(size * 4 < call.largest(), HUGE_VAL).expand(call.result().sizes()))};
}

}  // namespace

RuleTable FourierRules() { return {{"_fft_c2r", Fourier}, {"_fft_r2c", Fourier}}; }

}  // namespace difftest::reference
