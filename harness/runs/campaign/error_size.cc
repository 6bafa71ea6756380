#include "harness/runs/campaign/error_size.h"

#include <algorithm>
#include <cmath>

namespace difftest::harness {

double ErrorSize(const std::optional<OpResult>& row) {
  if (!row || !row->statistics) return INFINITY;
  if (row->type.ends_with("i64")) return INFINITY;  // An index is no better for being near.
  const double scale = row->statistics->rms_value;
  const double error = row->statistics->rms_error;
  // The squares of the largest numbers overflow, and those of the smallest vanish.
  const bool has_scale = std::isnormal(scale) && std::isfinite(error);
  const double whole = has_scale ? error / scale : 0;
  if (!row->worst) return has_scale ? whole : INFINITY;
  const double x = row->worst->subject;
  const double y = row->worst->expected;
  if (x == y || (std::isnan(x) && std::isnan(y))) return whole;
  // An element near zero is measured by the others, as a sum that cancels has their errors.
  const double worst = std::abs(x - y) / std::max(std::abs(y), has_scale ? scale : 0);
  return std::isnan(worst) ? INFINITY : std::max(whole, worst);
}

}  // namespace difftest::harness
