#pragma once

#include <array>

#include "fuzz/op_table.h"
#include "harness/runs/campaign/finding.h"
#include "harness/runs/campaign/trial.h"

namespace difftest::harness {

// The findings that a worker has shrunk, so that it need not shrink each repeat. It is plain data,
// and lies in memory that outlives the worker's children.
class KnownFindings {
 public:
  struct Entry {
    size_t op;  // In fuzz::AllOps().
    Symptom symptom;
    Side side;
    DType first_dtype;  // Before shrinking.
    DType dtype;
    uint32_t attributes;  // A bit for each of the op's parameters.
    // Null unless it needs fusion. A fork has the table at the same address.
    const fuzz::OpRow* first_fused_with;
    const fuzz::OpRow* fused_with;
    uint64_t sightings = 1;
    std::pair<int64_t, int64_t> size = {};  // The ops and the elements of its smallest case.

    // With its signature, and no case.
    Finding AsFinding(const std::string& subject) const;
  };

  // The signature of a case that has been shrunk. `first` is the case as it was.
  static Entry EntryOf(const FailingCase& first, const FailingCase& last);

  // The finding that a failure probably repeats: of those that fit, the one with most attributes.
  Entry* Find(const FailingCase& failing);

  // Whether no case of that signature has been as small.
  bool IsSmallest(const Entry& entry) const;

  // Unless there is no room. If it is there, the smaller size stays.
  void Add(const Entry& entry);

 private:
  std::array<Entry, 1024> entries_;
  size_t count_ = 0;
};

}  // namespace difftest::harness
