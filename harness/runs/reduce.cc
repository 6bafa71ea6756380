#include "harness/runs/reduce.h"

#include <algorithm>
#include <numeric>

#include "fuzz/edit.h"
#include "fuzz/op_table.h"
#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/engines/dump.h"
#include "harness/engines/exposure.h"
#include "harness/explain/causes/diagnose.h"
#include "harness/explain/causes/example.h"
#include "harness/explain/causes/passes.h"
#include "harness/inputs/clip.h"
#include "harness/inputs/retype.h"
#include "harness/runs/campaign/case_runner.h"
#include "harness/runs/campaign/message.h"
#include "harness/runs/language/decoder.h"
#include "ir/files/safetensors.h"

namespace difftest::harness {
namespace {

using Steps = std::vector<size_t>;

// One call of a function of the model, as far as the subject came with it.
struct FailingCall {
  reference::Job job;
  Observations observations = {};
  std::vector<OpResult> ops = {};
  std::optional<OpResult> row = {};  // Empty if the subject crashed.
};

class Reducer {
 public:
  Reducer(const Reduction& reduction, CrashLog& crashes)
      : reduction_(&reduction), crashes_(&crashes), case_runner_(reduction.plan, crashes) {}

  std::optional<Finding> Run(const Data& data) {
    crashes_->Open(0);
    const std::optional<FailingCall> call = FindFailure(data);
    if (!call) return std::nullopt;
    call_ = &*call;
    TracedCase traced = TraceCase(call->job, call->observations);
    const Steps region = call->row ? RegionOf(traced, call->ops, *call->row) : Steps();
    for (const size_t step : region) {
      if (!traced.broken.contains(step)) continue;
      throw UnsupportedError(
          Format("line {}: {} takes an operand that a case cannot hold, such as a complex number",
                 traced.lines[step], traced.whole.steps[step].op));
    }
    symptom_ = call->row ? call->row->symptom : Symptom::kCrash;
    if (!reduction_->subject->is_live()) return CutFromDump(*call, traced, region);

    reference::ExpectSmallCases();
    const FailingCase first = region.empty() ? Bisect(traced) : Surround(traced, region);
    const std::chrono::milliseconds allowed(static_cast<int64_t>(1000 * reduction_->seconds));
    FailingCase last = case_runner_.Shrink(first, allowed, [] { return false; });
    case_runner_.Explain(last, &first);
    return FindingOf(last);
  }

 private:
  // A clip's frames are taken on the state that the subject itself left.
  std::optional<FailingCall> FindFailure(const Data& data) {
    const std::vector<reference::Job>& jobs = data.jobs;
    const auto& [op, kind, value] = reduction_->wanted;
    Subject& subject = *reduction_->subject;
    Clip clip(jobs, reduction_->options.carries, data.given_by_frame);
    Clip::State state;
    for (const reference::Job& fresh : jobs) {
      FailingCall call = {Clip::Resume(fresh, state)};
      if (!RunSubject(call)) return call;
      const Judgement judgement = JudgeJob(call.job, call.observations);
      call.ops = judgement.ops;
      PassBlame blame(call.job, &subject);
      for (OpResult row : judgement.ops) {
        if (!Fails(row.verdict) || (kind && row.symptom != kind)) continue;
        if (!op.empty() && blame.Narrow(judgement.ops, row).op != op) continue;
        if (!call.row || KeyInFrame(row.value, fresh.frame) == value) call.row = row;
      }
      if (call.row) return call;
      if (!fresh.frame) continue;
      clip.Connect(*fresh.function, judgement.outputs, judgement.results);
      clip.Advance(state, *fresh.function, judgement.results);
      if (reduction_->options.prompt != nullptr && !judgement.results.results.empty())
        state[Decoder::kToken] = Decoder::TokenAfter(judgement.results);
    }
    return std::nullopt;
  }

  // False if it crashed.
  bool RunSubject(FailingCall& call) {
    bool has_run = false;
    crashes_->Guard([&] {
      // A whole model may take longer than a case.
      const Running running(Side::kSubject, 4);
      try {
        call.observations = Observe(*reduction_->subject, call.job);
        has_run = true;
      } catch (const UnsupportedError&) {
        throw;
      } catch (const std::exception& error) {
        ThrowIfShortage(error);
        reference::Native(call.job).Run();  // It throws if the program is at fault.
      }
    });
    return has_run;
  }

  Case CutOut(TracedCase& traced, const Steps& steps) const {
    LoadContents(traced.VariablesOf(steps), call_->job, call_->observations, traced);
    return Excerpt(traced.whole, steps);
  }

  std::optional<FailingCase> Try(TracedCase& traced, const Steps& steps) {
    Case c = CutOut(traced, steps);
    c.settings = reduction_->plan.settings;
    const std::optional<Failure> failure = case_runner_.Try(c).failure;
    // A row such as "return" is no op's own, and is charged to one only in the case.
    const std::string& op = reduction_->wanted.op;
    if (!failure || failure->side != Side::kSubject || failure->symptom != symptom_ ||
        (op.find('.') != std::string::npos && failure->op != op))
      return std::nullopt;
    return FailingCase{std::move(c), *failure};
  }

  // The fault may need the ops before it, for a layout, or those after it, for a fusion.
  FailingCase Surround(TracedCase& traced, const Steps& region) {
    for (size_t levels = 0, size = 0;; levels = std::max<size_t>(1, 2 * levels)) {
      Steps with_readers = traced.Readers(region.back());
      with_readers.insert(with_readers.end(), region.begin(), region.end());
      const Steps wide = traced.WithAncestors(with_readers, levels);
      for (const Steps& steps : {traced.WithAncestors(region, levels), wide}) {
        if (const std::optional<FailingCase> found = Try(traced, steps)) return *found;
      }
      if (std::exchange(size, wide.size()) == wide.size() && levels > 1) return Bisect(traced);
    }
  }

  // The shortest start of the model that fails, and then the shortest end of that.
  FailingCase Bisect(TracedCase& traced) {
    size_t first = 0;
    size_t last = traced.whole.steps.size();
    std::optional<FailingCase> best = Try(traced, fuzz::StepsBetween(first, last));
    if (!best) {
      throw UnsupportedError(
          "the model fails, but its ops do not when they are run as a straight line; the fault may "
          "lie in its control flow or in a write to an argument");
    }
    for (size_t passes = 0; last - passes > 1;) {
      const size_t middle = std::midpoint(passes, last);
      const std::optional<FailingCase> found = Try(traced, fuzz::StepsBetween(0, middle));
      (found ? last : passes) = middle;
      if (found) best = found;
    }
    for (size_t passes = last; passes - first > 1;) {
      const size_t middle = std::midpoint(first, passes);
      const std::optional<FailingCase> found = Try(traced, fuzz::StepsBetween(middle, last));
      (found ? first : passes) = middle;
      if (found) best = found;
    }
    // A model that prepares all its weights first leaves many steps that the last does not need.
    Steps needed = traced.WithAncestors({last - 1}, last);
    std::erase_if(needed, [&](size_t step) { return step < first; });
    return Try(traced, needed).value_or(*best);
  }

  Finding CutFromDump(const FailingCall& call, TracedCase& traced, const Steps& region) const {
    if (region.empty() || !call.row)
      throw UnsupportedError("what fails is no op's result, so there is nothing to cut out");
    const Case c = CutOut(traced, region);
    constexpr int64_t kMostElements = 4'000'000;
    if (c.elements() > kMostElements) {
      throw UnsupportedError(
          Format("its case would have {} and {}, and a dump cannot be shrunk{}",
                 Count(region.size(), "op"), Count(c.elements(), "element"),
                 region.size() > 1 ? "; dump the values between those ops too" : ""));
    }
    const Runnable runnable = ToProgram(c);
    reference::Job job = JobOf(runnable);
    job.profile = reduction_->plan.profile;
    const Refs& results = traced.whole.steps[region.back()].results;
    const auto place =
        std::ranges::find(results, traced.refs.at(call.row->value)) - results.begin();
    const std::string key =
        job.function->values[job.function->body.ops.back().results.at(place)].key;
    const Observations seen = {{{key, ObservedValue(call)}}};
    Judgement judgement = JudgeJob(job, seen);
    Diagnose(job, seen, nullptr, judgement);
    const auto row = std::ranges::find_if(judgement.ops, Fails, &OpResult::verdict);
    if (row == judgement.ops.end())
      throw UnsupportedError("the dump's value is right once its ops are cut out of the model");
    Finding finding = FindingOf(
        {c, {row->symptom, Side::kSubject, c.steps.size() - 1, row->op, row->cause, false, *row}});
    finding.files[kValuesFile] =
        SafetensorsBytes(DumpOf(seen.values, reduction_->subject->profile()));
    return finding;
  }

  // A dump may hold it under the name that a cast or a call hands it on with.
  static Tensor ObservedValue(const FailingCall& call) {
    const Judgement judgement = JudgeJob(call.job, call.observations);
    for (const Mismatch& mismatch : judgement.mismatches) {
      if (call.row && judgement.ops[mismatch.row].value == call.row->value)
        return mismatch.observed;
    }
    throw UnsupportedError("too many other values diverge before this one");
  }

  Finding FindingOf(const FailingCase& failing) const {
    const auto& [c, failure] = failing;
    const Step& step = failing.step();
    Finding finding = {reduction_->subject->name(),
                       failure.side,
                       step.op,
                       failure.symptom,
                       std::string(Name(c.DTypeOf(step))),
                       fuzz::UnusualArguments(step)};
    Attach(failing, reduction_->plan, finding);
    return finding;
  }

  const Reduction* reduction_;
  CrashLog* crashes_;
  CaseRunner case_runner_;
  const FailingCall* call_ = nullptr;
  Symptom symptom_ = Symptom::kValues;
};

std::optional<Finding> ReduceJobs(const Reduction& reduction, const Data& data) {
  const std::shared_ptr<CrashLog> crashes = Shared<CrashLog>();
  const auto work = [&] { return Encode({.finding = Reducer(reduction, *crashes).Run(data)}); };
  while (true) {
    std::variant<std::string, Death> end =
        reduction.may_fork ? SuperviseForResult(work, reduction.plan.limits) : work();
    if (auto* bytes = std::get_if<std::string>(&end))
      return Receive(*bytes).value_or(Message()).finding;
    const Death& death = std::get<Death>(end);
    if (death.side == Side::kHarness)
      throw UnsupportedError(Format("reducing failed outside the subject: {}", death.cause.data()));
    crashes->Record(death);
  }
}

}  // namespace

std::optional<Finding> Reduce(const Reduction& reduction) {
  reference::SetThreads(1);  // A process that has had a second one cannot fork.
  const RunOptions& options = reduction.options;
  const Program& program = *reduction.program;
  const Data data = Prepare(program, ChooseFunctions(program, options.function), options.data);
  const std::optional<Program> narrowed =
      options.dtype ? std::optional(Retype(program, *options.dtype)) : std::nullopt;
  for (size_t sample = 0;;) {
    std::vector<reference::Job> jobs = data.jobs;
    for (reference::Job& job : jobs) {
      if (sample > 0) job = OnSample(job, options.data, data.samples[sample]);
    }
    if (narrowed) jobs = Retype(jobs, *narrowed);
    for (reference::Job& job : jobs) job.profile = options.profile;
    reduction.subject->Bind(jobs, options.data.is_partial);
    std::optional<Finding> finding =
        ReduceJobs(reduction, {.jobs = jobs, .given_by_frame = data.given_by_frame});
    // A dump holds the values of one sample.
    if (finding || ++sample >= data.samples.size() || !reduction.subject->is_live()) return finding;
  }
}

}  // namespace difftest::harness
