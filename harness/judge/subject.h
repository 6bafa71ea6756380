#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "harness/judge/result.h"
#include "reference/reference.h"

namespace difftest::harness {

// A run that goes on only as far as its values are asked for, and keeps none that it has handed
// over. So memory follows the live set, and not the model's depth.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  // Empty if the subject does not show that value, or has already.
  virtual std::optional<Tensor> Take(const std::string& key) = 0;
  // It runs to its end.
  virtual const Outputs& outputs() = 0;
  // That the subject has spent in those two.
  virtual double seconds() const = 0;
};

// What a stream throws if the subject does. It is no std::exception, so that it passes through the
// reference and is not taken for that side's.
struct BrokenStream {
  std::string cause;
};

// The run of a program as it ships, where its outputs are not those of the run that shows more.
struct UntouchedRun {
  Outputs outputs;
  std::optional<OpResult> row = {};  // Its own verdict, unless the other run has its divergence.
  std::vector<std::string> undecided_outputs = {};
};

// What a subject hands over from one run.
struct Observations {
  NamedTensors values;                      // By key. Any may be left out.
  std::optional<Outputs> outputs = {};      // If it can tell them apart from the values.
  std::set<std::string_view> reached = {};  // The passes and kernels that it used, if it says.
  // By key: why the subject did not compute a value, and the reference's stands in for it.
  std::map<std::string, std::string> stand_ins = {};
  // The same for the ops that give no tensor.
  std::map<const Op*, std::string> lacking = {};
  // By key: how a value changed from run to run.
  std::map<std::string, std::string> unsteady = {};
  std::string remark = {};              // For the cause of whatever diverges.
  std::shared_ptr<Stream> stream = {};  // If set, it stands for the values and the outputs.
  std::optional<UntouchedRun> untouched = {};
  std::set<std::string> withheld = {};  // The keys that Take() does not give.

  std::function<Observations()> restart = {};  // With a stream, which can be read only once.

  Observations Again() const { return restart ? restart() : *this; }

  // These three serve with a stream too.
  std::optional<Tensor> Take(const std::string& key) const {
    if (withheld.contains(key)) return std::nullopt;
    if (stream) return stream->Take(key);
    const auto found = values.find(key);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  }
  const Outputs* FindOutputs() const {
    if (stream) return &stream->outputs();
    return outputs ? &*outputs : nullptr;
  }
  const Outputs* FindShippedOutputs() const {
    return untouched ? &untouched->outputs : FindOutputs();
  }
};

// A subject that has not answered in time.
class Timeout : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An engine under test.
class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  // As --subject spells it.
  virtual std::string name() const = 0;

  // Of the engine behind it. Empty if that is ours, or does not say.
  virtual std::string version() const { return ""; }

  // Whether it can run any program, as a dump cannot.
  virtual bool is_live() const { return true; }

  // Whether it is our own engine, with its passes and SIMD targets.
  virtual bool is_ours() const { return false; }

  // False only if it cannot run the operator at all. The fuzzer keeps to the others.
  virtual bool Supports(std::string_view /*op_name*/) const { return true; }
  virtual bool Has(DType /*dtype*/) const { return true; }

  // False if a model that has this op cannot be run. The harness may do some ops for a subject.
  virtual bool Accepts(const Function& /*function*/, const Op& op) const {
    return Supports(op.name);
  }

  // Whether it can give the op's results without the reference, so that they may stand in.
  virtual bool Shows(const Program& /*program*/, const Function& /*function*/,
                     const Op& /*op*/) const {
    return false;
  }
  // Those of the values that it has, of ops that it Shows(). Throws as Run() does.
  virtual NamedTensors StandInsFor(const reference::Job& /*job*/,
                                   const std::set<std::string>& /*keys*/) {
    return {};
  }

  // The ONNX opsets that the fuzzer draws from.
  virtual std::vector<int> Opsets() const { return {}; }

  // The least time limit in seconds, for one that takes long even over a small case.
  virtual double least_timeout() const { return 0; }

  // By name: what a case folder should hold besides, for the makers of this engine.
  virtual std::map<std::string, std::string> FilesFor(const reference::Job& /*job*/) const {
    return {};
  }

  // The optimisations that are on and can be switched off, to see more of a region.
  virtual std::vector<std::string> Passes() const { return {}; }

  // What it trades for speed.
  virtual reference::Profile profile() const { return {}; }
  // The same on a program of ONNX's ops.
  virtual reference::Profile onnx_profile() const { return profile(); }

  // Before the runs, for a subject whose values exist already under names of its own. Gives what it
  // assumed. Throws InputError.
  virtual std::vector<std::string> Bind(const std::vector<reference::Job>& /*jobs*/,
                                        bool /*is_partial*/) {
    return {};
  }

  // For a subject whose values exist beforehand, so that those which no frame asks for are noticed.
  virtual std::vector<std::string> KeysOfAllFrames() const { return {}; }

  // What the user should know of its runs so far.
  virtual std::vector<std::string> Warnings() const { return {}; }

  // Throws UnsupportedError for what it lacks. Anything else that it throws is a crash.
  virtual Observations Run(const reference::Job& job,
                           const std::set<std::string>& without_passes) = 0;

  // The same with a stream, if it can. The job has to outlive that.
  virtual bool streams() const { return false; }
  virtual Observations Start(const reference::Job& job,
                             const std::set<std::string>& without_passes) {
    return Run(job, without_passes);
  }
};

}  // namespace difftest::harness
