#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harness/engines/llama/segment.h"
#include "harness/judge/judge.h"
#include "ir/case/program.h"

namespace difftest::harness {

// The program of a segment's case, whose values have its tensors' names. The case has to outlive
// it.
Runnable NamedProgram(const SegmentCase& given);

// Judges the segments of llama.cpp's graphs in turn, each from what it read.
class SegmentJudge {
 public:
  // One for each node.
  struct Row {
    OpResult result;
    std::optional<Mismatch> mismatch = {};
    std::optional<Case> c = {};  // That fails, if this does.
    int64_t first_query = 0;     // Of the part that the row is of.
  };

  SegmentJudge(reference::Profile profile, bool diagnoses)
      : profile_(std::move(profile)), diagnoses_left_(diagnoses ? kMostDiagnoses : 0) {}

  // By the number of a node and that of its source.
  using Hashes = std::map<std::pair<size_t, size_t>, size_t>;
  // Of a graph that was seen before any of it ran.
  static Hashes HashesOfInputs(const Segment& graph);

  void StartGraph(Hashes inputs);
  std::vector<Row> Judge(const Segment& segment);

 private:
  static constexpr int kMostDiagnoses = 3;

  // What a tensor held when it was first read, or last written.
  struct Trace {
    size_t hash;
    bool lasts;
  };

  std::vector<Row> JudgeValues(const Segment& segment);
  Row JudgeByTiles(const Segment& segment);
  void CheckMemory(const Segment& segment, std::vector<Row>& rows);

  reference::Profile profile_;
  int diagnoses_left_;
  Hashes inputs_;
  size_t nodes_ = 0;                       // Of this graph, so far.
  std::map<uint64_t, Trace> traces_;       // By address.
  std::map<std::string, size_t> kernels_;  // By kind of product: the one that it had last.
};

}  // namespace difftest::harness
