#include "harness/engines/faults/fault.h"

#include <algorithm>
#include <cmath>

#include "harness/base/text.h"
#include "ir/error.h"

namespace difftest::harness::faults {

bool Fault::Concerns(std::string_view op_name) const {
  return std::ranges::any_of(ops, [&](const std::string& op) {
    return op.ends_with('.') ? op_name.starts_with(op) : op_name == op;
  });
}

const Faults& All() {
  static const Faults kFaults = [] {
    Faults all;
    for (const auto& [kind, family] : {std::pair("window-geometry", &WindowGeometry),
                                       {"index-mapping", IndexMapping},
                                       {"attribute-lost", AttributeLost},
                                       {"layout", Layout},
                                       {"aliasing", Aliasing},
                                       {"unsound-rewrite", UnsoundRewrite},
                                       {"quantization", Quantization},
                                       {"accumulator", Accumulator},
                                       {"special-values", SpecialValues},
                                       {"dtype-semantics", DTypeSemantics},
                                       {"simd-tail", SimdTail},
                                       {"threading", Threading},
                                       {"layer-size", LayerSize}}) {
      for (const Fault& fault : family()) all.emplace_back(fault).kind = kind;
    }
    return all;
  }();
  return kFaults;
}

const Fault& Find(std::string_view name) {
  const auto found = std::ranges::find(All(), name, &Fault::name);
  if (found == All().end()) {
    std::vector<std::string> names;
    for (const Fault& fault : All()) names.push_back(fault.name);
    throw InputError(Format("there is no fault '{}'; `difftest faults --list` shows them{}", name,
                            Suggestion(name, names)));
  }
  return *found;
}

Tensor Mapped(const Tensor& x, const std::function<double(int64_t, double)>& change) {
  const Range range = RangeOf(x.dtype());
  Tensor y = x.Clone();
  for (int64_t i = 0; i < x.size(); ++i) {
    const double value = change(i, x.At(i));
    // What stays is not written, since a double does not hold every i64.
    if (value == x.At(i) || (std::isnan(value) && (std::isnan(x.At(i)) || !IsFloat(x.dtype()))))
      continue;
    y.Set(i, IsFloat(x.dtype()) ? value
                                : std::clamp(value, range.lowest, std::min(range.highest, 0x1p62)));
  }
  return y;
}

}  // namespace difftest::harness::faults
