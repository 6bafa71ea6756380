#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "harness/judge/dependencies.h"
#include "harness/judge/result.h"
#include "reference/lock_step.h"

namespace difftest::harness {

// A tensor that diverges, kept for diagnosis.
struct Mismatch {
  size_t row;  // Among the judgement's.
  Tensor observed;
  reference::Expectation expected;  // With the bound that it was judged by.
};

struct Judgement {
  std::vector<OpResult> ops;
  std::vector<Port> outputs = {};
  Outputs results = {};  // The reference's, with all that it adopted. Empty if it could not go on.
  // The oracle of each output that is neither exact nor observed. The others are undefined.
  Outputs unseen = {};
  std::vector<std::string> undecided_outputs = {};  // They depend on something inconclusive.
  std::vector<std::string> missing_outputs = {};    // The subject did not hand them over.
  std::vector<std::string> wanted = {};  // Values that would split the inconclusive regions.
  std::set<std::string> used_keys = {};
  std::vector<std::string> dead_values = {};  // Products and results with no variety left.
  std::vector<Mismatch> mismatches = {};      // The first of them.
  size_t ggml_kernel = 0;                     // See Profile::likely_ggml_kernel.

  bool decides_outputs() const { return undecided_outputs.empty() && missing_outputs.empty(); }
};

// What a subject says of a value besides its elements.
struct Caveats {
  std::string stand_in = {};  // Why it did not compute it, so that the reference's stands in.
  std::string change = {};    // How it changed from run to run.
  std::string remark = {};    // For the cause, if it diverges.
};

// Is handed ops, and the values that a subject gave for some of them. Each observed value is
// compared and then adopted, so an error is charged to the op that made it and to no other. Ops
// whose values were not handed over form a region with the next one that was.
//
//   Judge judge;
//   const Site y = judge.Apply("y", "aten.relu", {Judge::Input(x)})[0];
//   judge.Observe(y, subjects_y);
//   judge.Return("y", y.value);
//   const Judgement judgement = judge.Finish();
class Judge {
 public:
  using Site = reference::Site;

  // Rows name `function`, and those that are no op's its `line`.
  explicit Judge(reference::Profile profile = {}, std::string function = "main", int line = 0);

  static reference::Handle Input(const Tensor& x) { return reference::LockStep::Input(x); }
  // Its results are called `key`, `key#1` and so on. Throws what the reference throws.
  std::vector<Site> Apply(const std::string& key, const std::string& op,
                          const std::vector<reference::CallArgument>& arguments);
  // Before any op that reads the value is applied.
  void Observe(const Site& site, const Tensor& observed, const Caveats& caveats = {});
  // `observed` may be left out if the value has been.
  void Return(const std::string& key, const reference::Handle& value,
              const std::optional<Tensor>& observed = {});
  Judgement Finish();

  // For a driver that hands its ops to the reference itself. It has to Add() each site, in order.
  reference::LockStep& reference() { return reference_; }
  void Add(const Site& site);
  // For each site that is an output. `was_shown` if it has been observed under its key.
  void ObserveOutput(const Site& site, std::optional<Tensor> observed, bool was_shown,
                     const Caveats& caveats);
  // The subject should have given that value, and has not.
  void LeaveOut(const Site& site, const std::string& cause) { left_out_.emplace(site.id, cause); }
  OpResult& AddRow(const std::string& value, const std::string& op, int line);
  const std::vector<OpResult>& rows() const { return judgement_.ops; }

 private:
  void Record(const Site& site, const Tensor& observed, reference::Expectation expected,
              const Caveats& caveats);
  Tensor InOrder(const Site& site, const Tensor& observed, reference::Expectation& expected);
  size_t OwnerOf(size_t site) const;
  void AddRowIfNews(const Site& site, size_t owner, const Comparison& comparison, bool has_region);
  std::pair<const reference::Tolerance*, reference::Expectation> WithUsersTolerance(
      const reference::Expectation& expected, size_t owner, std::vector<size_t> members) const;
  void Keep(size_t row, const Tensor& observed, reference::Expectation expected);
  void JudgeMember(SiteNode& member, const Comparison& comparison, const std::string& key);

  reference::LockStep reference_;
  std::string function_;
  int line_;
  std::vector<SiteNode> nodes_;
  std::map<size_t, std::string> left_out_;  // By site: why an output has no value.
  std::optional<size_t> ordered_;           // The last site that was put in order, and how.
  std::vector<int64_t> order_;
  Judgement judgement_;
};

// The verdict of a run with these rows.
Verdict WorstOf(std::span<const OpResult> ops, bool outputs_are_decided);

// The coarsest of theirs.
std::optional<double> ResolutionOf(std::span<const OpResult> ops);

}  // namespace difftest::harness
