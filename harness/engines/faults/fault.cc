#include "harness/engines/faults/fault.h"

#include <algorithm>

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
                                       {"float8", SmallFloats},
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

}  // namespace difftest::harness::faults
