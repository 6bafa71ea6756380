#include "harness/runs/run.h"

#include <algorithm>
#include <memory>

#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/engines/dump.h"
#include "harness/engines/exposure.h"
#include "harness/engines/live.h"
#include "harness/engines/stand_ins.h"
#include "harness/explain/causes/diagnose.h"
#include "harness/inputs/clip.h"
#include "harness/inputs/footprint.h"
#include "harness/inputs/retype.h"
#include "harness/judge/judge_job.h"
#include "harness/runs/against/conversion.h"
#include "harness/runs/against/source.h"
#include "harness/runs/expected.h"
#include "harness/runs/language/decoder.h"
#include "harness/runs/ledger.h"
#include "harness/runs/worst_rows.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

Frame FrameOf(const reference::Job& job, const Judgement& judgement, const FreeRun& free_run) {
  Frame frame = {job.frame.value_or(0), job.function->name,
                 WorstOf(judgement.ops, judgement.decides_outputs())};
  for (const Port& output : judgement.outputs) {
    const auto found = free_run.drifts.find(output.value);
    if (found == free_run.drifts.end() ||
        (frame.drift && frame.drift->subject >= found->second.subject))
      continue;
    frame.output = output.value;
    frame.drift = found->second;
  }
  return frame;
}

class ModelRun {
 public:
  ModelRun(const Program& program, Subject& subject, const RunOptions& options)
      : original_(program),
        narrowed_(options.dtype ? std::optional(Retype(program, *options.dtype)) : std::nullopt),
        subject_(subject),
        stand_ins_(program, subject),
        options_(options),
        result_{.subject = subject.name()},
        ledger_(result_, subject, options) {
    if (options.prompt != nullptr) decoder_.emplace(*options.prompt);
    const PrecisionOptions& precision = options.precision;
    const bool is_narrow = narrowed_ || !precision.float_model.empty() || MayLosePrecision(program);
    if (precision.min_sqnr_db && !is_narrow) throw NothingToMeasure();
    if (IsAskedForPrecision() || (precision.is_thorough && is_narrow && !decoder_))
      meter_ = std::make_unique<PrecisionMeter>(program, precision);
    for (const Function& function : program.functions) SpareMeter(FootprintOf(program, function));
  }

  RunResult Run() {
    // An op in a branch may never run, but there is no point in making data for one that must.
    std::vector<const Function*> functions;
    for (const Function* function : ChooseFunctions(original_, options_.function)) {
      const auto can_run = [&](const Op& op) { return stand_ins_.CanPass(*function, op); };
      const std::string shortage = ShortageOfMemory(FootprintOf(original_, *function), holding());
      if (std::ranges::all_of(function->body.ops, can_run) && shortage.empty()) {
        functions.push_back(function);
      } else {
        ListUnsupported(original_, *function, UnsupportedError(shortage));
      }
    }
    if (!options_.expect.empty() && (functions.size() > 1 || options_.data.frames))
      throw InputError("--expect is for one run of one function; choose it with --function");
    if (!options_.against.empty()) {
      if (functions.size() > 1 || options_.data.frames)
        throw InputError("--against is for one run of one function; choose it with --function");
      source_ = std::make_unique<Source>(options_.against, original_);
    }
    // A clip cannot leave a function out.
    if (!functions.empty() && (result_.ops.empty() || !options_.data.frames)) JudgeAll(functions);
    if (decoder_) result_.decoding = decoder_->Finish();
    ledger_.Close(original_);
    return std::move(result_);
  }

 private:
  bool IsAskedForPrecision() const {
    return narrowed_ || options_.precision.min_sqnr_db || !options_.precision.float_model.empty();
  }

  Holding holding() const {
    if (!subject_.is_live()) return Holding::kOneValue;
    const bool needs_all = meter_ || !options_.save.empty() || !options_.expect.empty() ||
                           !options_.stated.results.empty();
    return subject_.streams() && !needs_all ? Holding::kLiveValues : Holding::kAllValues;
  }

  // The meter holds all values at once.
  void SpareMeter(const Footprint& footprint) {
    constexpr double kMostBytesUnasked = 2e9;
    if (!meter_ || IsAskedForPrecision() || footprint.total < kMostBytesUnasked) return;
    meter_.reset();
    result_.warnings.emplace_back(
        "the loss of precision is not measured, to save memory; --min-sqnr 0 asks for it");
  }

  InputError NothingToMeasure() const {
    return {original_.path,
            "--min-sqnr has nothing to measure: no float output depends on half precision or on a "
            "quantizer; give --dtype or --float-model"};
  }

  template <typename Work>
  void Timed(const std::string& phase, const Work& work) {
    const auto start = Clock::now();
    work();
    result_.seconds[phase] += SecondsSince(start);
  }

  // The same for work that drives the subject's stream.
  template <typename Work>
  void Timed(const std::string& phase, const Observations& observations, const Work& work) {
    Timed(phase, work);
    if (!observations.stream) return;
    result_.seconds[phase] -= observations.stream->seconds();
    result_.seconds["subject"] += observations.stream->seconds();
  }

  void JudgeAll(const std::vector<const Function*>& functions) {
    Data data;
    std::vector<reference::Job> jobs;
    Timed("data", [&] {
      DataOptions options = options_.data;
      if (source_) options.examples = source_->ExamplesFor(*functions[0]);
      data = Prepare(original_, functions, options);
      jobs = narrowed_ ? Retype(data.jobs, *narrowed_) : data.jobs;
      for (reference::Job& job : jobs) job.profile = options_.profile;
    });
    for (const auto& [function, footprint] : data.footprints) {
      SpareMeter(footprint);
      if (const std::string shortage = ShortageOfMemory(footprint, holding()); !shortage.empty())
        return ListUnsupported(original_, *function, UnsupportedError(shortage));
    }
    if (source_ && data.made_up_weights)
      throw InputError(original_.path, "--against needs its true weights; give --weights");
    samples_ = data.samples;
    if (!options_.expect.empty())
      expected_ =
          ExpectedSets(options_.expect, *functions[0], std::max<size_t>(samples_.size(), 1));
    if (!decoder_) result_.assumed = data.assumed;
    std::ranges::copy(subject_.Bind(jobs, options_.data.is_partial),
                      std::back_inserter(result_.assumed));
    std::ranges::copy(data.warnings, std::back_inserter(result_.warnings));
    if (expected_.size() == 1 && samples_.size() > 1) {
      result_.warnings.push_back(Format(
          "the expected values are taken to be for the first of {} samples", samples_.size()));
    }
    Clip clip(jobs, options_.carries, data.given_by_frame);
    for (size_t i = 0; i < jobs.size(); ++i) {
      const reference::Job& job = jobs[i];
      for (size_t k = 0; k < job.inputs.size(); ++k) {
        const std::string& key = job.function->values[job.function->body.arguments[k]].key;
        if (i < functions.size())
          result_.inputs.emplace_back(job.function->name, key, job.inputs[k].dtype(),
                                      job.inputs[k].shape());
      }
      sample_ = 0;
      if (job.frame) options_.show_progress(Format("frame {} of {}", i + 1, jobs.size()));
      const bool has_ended = JudgeFunction(job, data.jobs[i], clip);
      if (!has_ended && job.frame) break;
      if (has_ended) JudgeFurtherSamples(job, data.jobs[i], clip);
    }
    if (meter_) Timed("precision", [&] { AddLoss(data.made_up_inputs || data.made_up_weights); });
    if (!options_.save.empty())
      SaveDump(options_.save, ledger_.observed(), result_.ops, data, options_.data.seed,
               options_.profile);
    ledger_.WarnOfUnusedValues();
    std::ranges::copy(subject_.Warnings(), std::back_inserter(result_.warnings));
  }

  void JudgeFurtherSamples(const reference::Job& first, const reference::Job& original,
                           Clip& clip) {
    if (samples_.size() > 1 && !subject_.is_live()) {
      result_.warnings.push_back(
          Format("a dump is judged on one sample, the first of {}; give that alone{}",
                 samples_.size(), options_.data.is_partial ? "" : ", or --partial"));
      if (!options_.data.is_partial) ledger_.LeaveUndecided();
      samples_.resize(1);
    }
    for (sample_ = 1; sample_ < samples_.size(); ++sample_) {
      const reference::Job next = OnSample(original, options_.data, samples_[sample_]);
      reference::Job job = first;
      job.inputs = next.inputs;
      if (std::ranges::any_of(original_.weights, &Weight::is_input)) job.weights = next.weights;
      if (narrowed_) job = Retype({job}, *narrowed_)[0];
      job.profile = first.profile;
      if (!JudgeFunction(job, next, clip)) return;
    }
  }

  // Returns whether it ran to its end.
  bool JudgeFunction(reference::Job fresh, const reference::Job& original, Clip& clip) {
    try {
      reference::Job job = Clip::Resume(fresh, states_.subject, states_.unseen);
      std::optional<Observations> observations = RunSubject(job);
      if (!observations) return false;
      fresh.stand_ins = job.stand_ins;
      Judgement judgement;
      Timed("judge", *observations, [&] { judgement = JudgePastDoubts(job, *observations); });
      CheckStatedValues(options_.stated, *job.function, *observations, judgement);
      const bool diverges = std::ranges::any_of(judgement.ops, Fails, &OpResult::verdict);
      if (diverges) Timed("diagnosis", [&] { AddDiagnosis(job, *observations, judgement); });
      if (IsDump(subject_.name())) NoteOdditiesOfDump(judgement, result_.warnings);
      if (job.frame) {
        const std::vector<std::string> assumed =
            clip.Connect(*job.function, judgement.outputs, judgement.results);
        result_.assumed.insert(result_.assumed.begin() + connections_, assumed.begin(),
                               assumed.end());
        connections_ += std::ssize(assumed);
        clip.Advance(states_.subject, *job.function, judgement.results);
        clip.Advance(states_.unseen, *job.function, judgement.unseen);
      }
      if (meter_)
        Timed("precision",
              [&] { AddPrecision(original, job, *observations, judgement.outputs, clip); });
      if (sample_ < expected_.size()) {
        Timed("judge", [&] {
          KeepWorst(CheckExpected(expected_[sample_], job, *observations, judgement),
                    result_.expected);
        });
      }
      if (diverges || options_.measure_drift || job.frame || !options_.expect.empty()) {
        Timed("drift", [&] { AddDrift(fresh, observations->Again(), judgement, clip); });
      }
      if (source_) Timed("conversion", [&] { AddConversion(*source_, original, job, judgement); });
      ledger_.Add(job, *observations, judgement, Sample());
      return judgement.results.results.size() + judgement.results.mutated_inputs.size() > 0;
    } catch (const UnsupportedError& error) {
      if (stand_ins_.Learn(fresh, error)) return JudgeFunction(fresh, original, clip);
      ListUnsupported(*fresh.program, *fresh.function, error);
    } catch (const BrokenStream& broken) {
      AddCrash(fresh, broken.cause);
    }
    return false;
  }

  void AddConversion(Source& source, reference::Job original, const reference::Job& job,
                     Judgement& judgement) {
    if (!narrowed_) original.stand_ins = job.stand_ins;
    result_.against =
        CheckConversion(source.JobsLike(original), original, judgement, result_.warnings);
  }

  void AddCrash(const reference::Job& job, const std::string& cause) {
    // The subject is right to throw if the reference refuses the program too. That cannot tell
    // past an op whose value it would have had from the subject.
    try {
      reference::Native(job).Run();
    } catch (const UnsupportedError& error) {
      if (error.op() == nullptr || !subject_.Shows(*job.program, *job.function, *error.op())) throw;
    }
    ledger_.AddRows({FunctionRow(*job.function, Verdict::kCrash, cause)}, Sample());
  }

  // It sets the job's stand-ins.
  std::optional<Observations> RunSubject(reference::Job& job) {
    try {
      Timed("subject", [&] { job.stand_ins = stand_ins_.For(job); });
      Observations observations;
      const Running running(Side::kSubject);
      Timed("subject", [&] { observations = Observe(subject_, job, {}, holding()); });
      return observations;
    } catch (const UnsupportedError&) {
      throw;
    } catch (const std::exception& error) {
      ThrowIfShortage(error);
      AddCrash(job, error.what());
      return std::nullopt;
    }
  }

  void AddDiagnosis(const reference::Job& job, const Observations& observations,
                    Judgement& judgement) {
    if (options_.diagnosing == Diagnosing::kNot) return;
    if (options_.is_diagnosing != nullptr) *options_.is_diagnosing = true;
    Diagnose(
        job, observations,
        subject_.is_live() && options_.diagnosing == Diagnosing::kWithReruns ? &subject_ : nullptr,
        judgement);
    if (options_.is_diagnosing != nullptr) *options_.is_diagnosing = false;
  }

  void AddDrift(const reference::Job& job, const Observations& observations, Judgement& judgement,
                const Clip& clip) {
    const FreeRun run =
        MeasureDrift(Clip::Resume(job, states_.native, states_.exact), observations);
    for (OpResult& row : judgement.ops) {
      if (run.drifts.contains(row.value)) row.drift = run.drifts.at(row.value);
    }
    if (!job.frame) return;
    clip.Advance(states_.native, *job.function, run.native);
    clip.Advance(states_.exact, *job.function, run.exact);
    result_.frames.push_back(FrameOf(job, judgement, run));
    if (!decoder_) return;
    const Tensor token = decoder_->AfterFrame(job, run, judgement);
    for (Clip::State* state :
         {&states_.subject, &states_.native, &states_.exact, &states_.original})
      (*state)[Decoder::kToken] = token;
  }

  void AddPrecision(const reference::Job& original, const reference::Job& job,
                    const Observations& observations, const std::vector<Port>& outputs,
                    const Clip& clip) {
    try {
      const Outputs in_float = meter_->Add(
          Clip::Resume(meter_->InFloat(original), states_.original), job, observations, outputs);
      if (job.frame) clip.Advance(states_.original, *job.function, in_float);
    } catch (const std::exception& error) {
      if (IsAskedForPrecision()) throw;
      result_.warnings.push_back(Format("the loss of precision is not measured: {}", error.what()));
      meter_.reset();
    }
  }

  void AddLoss(bool is_made_up) {
    result_.precision = meter_->Values();
    result_.loss =
        meter_->Total(options_.precision.is_thorough && (IsAskedForPrecision() || !is_made_up));
    const bool has_run = std::ranges::any_of(result_.ops, Passes, &OpResult::verdict);
    if (options_.precision.min_sqnr_db && has_run &&
        (!result_.loss || result_.loss->outputs.empty()))
      throw NothingToMeasure();
    if (!result_.loss) return;
    result_.loss->is_made_up = is_made_up;
    result_.loss->samples = std::max<size_t>(samples_.size(), 1);
  }

  void ListUnsupported(const Program& program, const Function& entry,
                       const UnsupportedError& error) {
    ledger_.AddRows(UnsupportedRows(program, entry, subject_, error), Sample());
  }

  Ledger::Sample Sample() const {
    return {sample_ == 0, samples_.size() > 1 ? samples_[sample_].filename().string() : ""};
  }

  // What a clip carries from frame to frame. The subject is judged on its own state, and the
  // three runs that measure drift and precision each go on from theirs.
  struct States {
    Clip::State subject;
    Clip::State unseen;  // In fp64, what the subject kept to itself.
    Clip::State native;
    Clip::State exact;
    Clip::State original;
  };

  const Program& original_;
  std::optional<Program> narrowed_;
  Subject& subject_;
  StandIns stand_ins_;
  const RunOptions& options_;
  RunResult result_;
  Ledger ledger_;
  std::optional<Decoder> decoder_;
  std::unique_ptr<PrecisionMeter> meter_;
  std::unique_ptr<Source> source_;
  std::vector<std::filesystem::path> samples_;
  size_t sample_ = 0;                            // The one that is being judged.
  std::vector<std::filesystem::path> expected_;  // By sample.
  States states_;
  std::ptrdiff_t connections_ = 0;  // What was assumed of the state comes first.
};

}  // namespace

RunResult RunModel(const Program& program, Subject& subject, const RunOptions& options) {
  return ModelRun(program, subject, options).Run();
}

}  // namespace difftest::harness
