#pragma once

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "ir/program.h"
#include "subject/lowering/traced.h"

namespace difftest::subject {

// Follows the values of a function that depend on the length of its caches, while it is traced at
// their capacity. It lets an op read them only if that op computes the start of a growing axis from
// the start of one. Its calls throw UnsupportedError for any other.
class GrowingValues {
 public:
  using Values = std::vector<Traced>;
  using Lowering = std::function<Traced(const Values&)>;

  GrowingValues(const Function& function, Growth growth);

  bool AreReadBy(const Op& op) const;
  // Gives what stands for the op. `usual` lowers it on some operands.
  Traced Lower(Graph& graph, const Op& op, Values operands, const Lowering& usual);
  void Pack(const Op& op);
  void CheckResults(const std::vector<ValueId>& results) const;

 private:
  enum class Kind : uint8_t { kFixed, kCache, kMask, kCount, kTensor, kNumber, kList };

  Kind KindOf(ValueId id) const;
  Traced Extend(Graph& graph, const Op& op, const Values& operands) const;
  Traced Count(Graph& graph, const Op& op, Values operands, const Lowering& usual);
  Traced AttendInGroups(Graph& graph, const Op& op, Values operands, const Lowering& usual);
  void CheckAlongAxis(const Op& op, const Values& operands, const Traced& result) const;

  Growth growth_;
  std::map<ValueId, Kind> kinds_;
  std::map<ValueId, std::vector<ValueId>> lists_;
  // Whole numbers that are linear in the length, as they are at the capacity and at one more.
  std::map<ValueId, std::array<Tensor, 2>> counts_;
};

// A cache of a graph with growth, and `fresh` after its rows. Throws UnsupportedError for any
// other.
View AppendToCache(Graph& graph, const View& cache, const View& fresh);

}  // namespace difftest::subject
