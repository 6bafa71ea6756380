#include "harness/campaign/finding.h"

#include "harness/text.h"

namespace difftest::harness {

std::string Finding::Signature() const {
  return Join({subject, side, op, kind, dtype, Join(attributes, ",")}, " ");
}

bool Finding::IsSmallerThan(const Finding& other) const {
  return !files.empty() && std::pair(ops, elements) < std::pair(other.ops, other.elements);
}

}  // namespace difftest::harness
