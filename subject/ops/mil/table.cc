// Joins the families of this folder into one table for the registry.

#include "subject/lowering/registry.h"
#include "subject/ops/mil/arguments.h"

namespace difftest::subject {

OpTable MilOps() {
  OpTable ops;
  for (const auto family :
       {mil::ElementwiseOps, mil::ImageOps, mil::LayerOps, mil::QuantizationOps, mil::TensorOps}) {
    for (const auto& [name, lowering] : family()) {
      ops.emplace_back("mil." + name, [lower = lowering](const Call& call) {
        const mil::Arguments in(call);
        std::vector<Traced> results;
        for (const View& view : lower(in)) results.emplace_back(TracedTensor(view));
        in.RefuseUnread();
        Require(results.size() == call.op().results.size(), "the number of results is wrong");
        return results.size() == 1 ? results[0] : Traced::List(results);
      });
    }
  }
  return ops;
}

}  // namespace difftest::subject
