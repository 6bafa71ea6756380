#pragma once

#include <memory>
#include <vector>

#include "subject/engine.h"
#include "subject/graph/graph.h"
#include "subject/kernels/kernel.h"

namespace difftest::subject {

struct CompileOptions {
  SimdTarget target;
  bool pack_weights = true;
  bool reuse_memory = true;
};

// A graph with its constants computed, its kernels chosen and its memory planned.
class Executable {
 public:
  // `observer` sees the constants here, once.
  // `length` is that of the caches in the first run.
  Executable(Graph graph, const CompileOptions& options, ThreadPool& pool, const Observer& observer,
             int64_t length = 0);

  Outputs Run(const std::vector<Tensor>& inputs, const Observer& observer) {
    Start(inputs, observer);
    return Finish();
  }

  // As Engine's.
  void Start(const std::vector<Tensor>& inputs, Observer observer);
  bool Step();
  Outputs Finish();
  std::set<std::string> KeysOfSteps() const;
  std::map<size_t, Tensor> Caches() const;

  const std::optional<Growth>& growth() const { return graph_.growth; }
  // Of the caches, after the last run.
  int64_t held_length() const { return held_length_; }

  Costs Measure(const std::vector<Tensor>& inputs, int runs);

  // The kernels that it runs on, and the passes that took effect in planning it.
  const std::set<std::string_view>& reached() const { return reached_; }

 private:
  struct Planned {
    NodeId node;
    Kernel kernel;
    std::byte* scratch = nullptr;
  };

  size_t ScratchBytes(const Kernel& kernel) const;
  void PlanMemory(bool reuse);
  void StartCaches(const Growth& growth);
  Layout InUse(const Layout& layout) const {
    return graph_.growth ? graph_.growth->InUse(layout, length_) : layout;
  }
  void ExposeOnly(const Planned& step) const;
  void Execute(const Planned& step);
  void Observe(NodeId id, const Observer& observer) const;
  // Returns whether the observer replaced anything.
  bool Show(const Node& node, std::byte* buffer, const Observer& observer) const;
  Tensor Extract(const View& view) const {
    return Extract(buffers_[view.node], view.dtype, InUse(view.layout));
  }
  Tensor Extract(const std::byte* buffer, DType dtype, const Layout& layout) const;
  void Insert(const Tensor& tensor, std::byte* buffer, const Layout& layout) const;

  Graph graph_;
  SimdTarget target_;
  ThreadPool* pool_;
  std::vector<Planned> steps_;
  // Of the run that is under way.
  size_t next_step_ = 0;
  std::vector<Tensor> arguments_;
  Observer observer_;
  int64_t length_ = 0;    // Of the caches, when it started.
  bool goes_on_ = false;  // From the caches that the last run left.

  std::vector<NodeId> inputs_;
  std::map<size_t, std::pair<NodeId, Tensor>> caches_;  // By argument.
  int64_t held_length_ = 0;
  std::vector<std::byte*> buffers_;         // By node.
  std::vector<Tensor> constants_;           // By node: those that a run still reads.
  std::vector<const std::byte*> operands_;  // Of the step that is running.
  std::shared_ptr<void> arena_;
  size_t arena_bytes_ = 0;
  size_t live_bytes_ = 0;

  std::set<std::string_view> reached_;
};

}  // namespace difftest::subject
