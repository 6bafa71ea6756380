#include "harness/runs/model.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "harness/base/text.h"
#include "harness/engines/dump.h"
#include "harness/engines/live.h"
#include "harness/engines/llama/adapter.h"
#include "harness/judge/judge_job.h"
#include "harness/runs/language/decoder.h"
#include "harness/runs/recorded/run.h"
#include "ir/case/program.h"
#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/onnx/types.h"
#include "ir/read.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

std::map<std::string, std::string> ParseCarries(const RunRecipe& recipe) {
  std::map<std::string, std::string> carries;
  for (const std::string& item : recipe.carries) {
    std::vector<std::string> names = Split(item, '=');
    if (names.size() != 2)
      throw InputError(Format("--carry needs OUTPUT=ARGUMENT, not '{}'", item));
    if (!recipe.frames) throw InputError("--carry is for a clip; give --frames too");
    for (std::string& name : names) name.erase(0, name.starts_with('%') ? 1 : 0);
    carries[names[0]] = names[1];
  }
  return carries;
}

// Those options that any run takes are left alone too.
void RefuseAllBut(RunRecipe recipe, Words allowed, std::string_view what) {
  allowed.insert(allowed.end(),
                 {"subject", "profile", "config", "threads", "timeout", "memory", "max", "seed"});
  OptionList options;
  recipe.ListOptions(options);
  for (const std::string& name : options.GivenNames()) {
    if (std::ranges::count(allowed, name) == 0)
      throw InputError(Format("--{} is not for {}", name, what));
  }
}

// Judging makes and drops large tensors at every op. By default glibc hands each back to the
// system, and touching fresh pages then takes longer than the arithmetic.
void KeepFreedMemory() {
  constexpr int kBytes = 1 << 30;
  mallopt(M_MMAP_THRESHOLD, kBytes);  // NOLINT(concurrency-mt-unsafe): no other thread runs yet.
  mallopt(M_TRIM_THRESHOLD, kBytes);  // NOLINT(concurrency-mt-unsafe)
}

// A run whose subject took the process with it. Nothing is known of the ops.
RunResult Crashed(const Program& program, const std::string& subject, const Death& death) {
  Function dead;
  dead.name = program.Entries().size() == 1 ? program.Entry().name : "one of the functions";
  return {.verdict = Verdict::kCrash,
          .subject = subject,
          .ops = {FunctionRow(dead, Verdict::kCrash, death.cause.data())}};
}

}  // namespace

Model::Model(const RunRecipe& recipe, const Host& host)
    : recipe_(recipe),
      command_(CommandOf(recipe)),
      may_fork_(host.may_fork),
      is_case_(IsCaseFolder(recipe.model)) {
  const std::optional<CaseFolder> folder =
      is_case_ ? std::optional(ReadCaseFolder(recipe.model)) : std::nullopt;
  if (folder) OpenCase(*folder, host);
  options_ = {.function = recipe.data.function,
              .data = recipe_.data.Options(),
              .dtype = ParseDType(recipe.dtype),
              .carries = ParseCarries(recipe),
              .expect = recipe.expect,
              .precision = {recipe.min_sqnr_db, recipe.float_model},
              .against = recipe.against};
  options_.data.frames = recipe.frames;
  options_.show_progress = host.show_progress;
  if (!folder && IsGguf(recipe.model)) {
    OpenGguf(recipe);
  } else if (!recipe.prompt.empty() || recipe.decoding_steps) {
    OpenLanguageModel();
  } else {
    program_ = recipe.data.ReadModel(recipe_.model);
  }
  if (folder && recipe.subject.given_name.empty() && IsRecordedCase(recipe.model)) {
    if (!recipe.data.inputs.empty() || !recipe.data.spelled_inputs.empty() || options_.dtype ||
        recipe.frames)
      throw InputError(recipe.model,
                       "its values were recorded on its own inputs, in its own dtypes; to run it "
                       "otherwise, give --subject");
    OpenRecording(RecordedFiles::In(recipe.model));
  } else {
    MakeSubject();
  }

  const Profile declared =
      onnx::HasOnnxOps(program_) ? subject_->onnx_profile() : subject_->profile();
  const Profile of_case = folder && recipe.subject.profile.empty() ? folder->profile : Profile();
  options_.profile = recipe.subject.ProfileOver(Combined(declared, of_case));
  given_profile_ = recipe.subject.ProfileOver(of_case);
  // What a case states holds for its own inputs, at its own precision.
  if (folder && recipe.data.inputs.empty() && recipe.data.spelled_inputs.empty() &&
      recipe.dtype.empty())
    options_.stated = {folder->expected, folder->tolerance};
}

Model::Model(const RecordedFiles& files, int threads, Diagnosing diagnosing)
    : program_(ReadProgram(files.program)) {
  options_.diagnosing = diagnosing;
  recipe_.subject.threads = threads;
  if (!program_.Entry().body.arguments.empty()) options_.data.inputs = files.inputs;
  OpenRecording(files);
  options_.profile = subject_->profile();
}

void Model::OpenGguf(const RunRecipe& given) {
  if (given.subject.given_name.empty()) recipe_.subject.given_name = kLlamaSubject;
  command_ = CommandOf(recipe_);
  const std::string subject = recipe_.subject.name();
  if (!IsLlama(subject)) {
    throw InputError(given.model,
                     "this is a GGUF file, which only --subject llama.cpp runs; for "
                     "another, give the model that it was made from, as hf:NAME");
  }
  RefuseAllBut(given, {"against", "prompt", "decode"}, "a GGUF file");
  if (!given.against.empty() && !IsPretrainedName(given.against))
    throw InputError(
        "a GGUF file is set --against a model of Hugging Face's: hf:NAME, or hf:FOLDER");
  program_.path = given.model;
  program_.sha256 = Sha256(FileContents(given.model).text());
  if (given.prompt.empty())
    throw InputError(given.model, "a GGUF file runs on a text; give --prompt");
  gguf_ = {given.model, subject, recipe_.subject.Settings().threads, given.prompt,
           given.decoding_steps.value_or(0)};
}

void Model::OpenLanguageModel() {
  if (!IsPretrainedName(recipe_.model))
    throw InputError(
        recipe_.model,
        "--prompt and --decode are for hf:NAME or a GGUF file, which have a tokenizer");
  if (recipe_.prompt.empty()) throw InputError("--decode goes on from a text; give --prompt");
  RefuseAllBut(recipe_,
               {"prompt", "decode", "dtype", "min-sqnr", "names", "partial", "repeat", "opset",
                "simd", "disable-pass"},
               "a prompt");
  prompt_ = {recipe_.prompt, recipe_.decoding_steps.value_or(0)};
  program_ = ReadTorchModel(recipe_.model, {}, &prompt_);
  options_.prompt = &prompt_;
  options_.carries = Decoder::CarriesOf(program_);
  options_.data.frames = prompt_.steps + 1;
  options_.data.repeats_examples = true;
}

void Model::OpenRecording(const RecordedFiles& files) {
  subject_ = std::make_unique<RecordedSubject>(files, Recording::Read(files.recording));
  options_.data.may_make_up_inputs = options_.data.may_make_up_weights = false;
}

RunResult Model::Run() {
  if (gguf_) return RunGguf(*gguf_, options_);
  auto* recorded = dynamic_cast<RecordedSubject*>(subject_.get());
  return recorded != nullptr ? RunRecorded(program_, *recorded, options_)
                             : RunModel(program_, *subject_, options_);
}

// A case folder stands for its program, with its inputs, and its settings where no option is given.
void Model::OpenCase(const CaseFolder& folder, const Host& host) {
  SubjectRecipe& given = recipe_.subject;
  const SubjectSettings& own = folder.settings;
  recipe_.model = folder.program;
  if (recipe_.data.inputs.empty()) recipe_.data.inputs = folder.inputs;
  if (IsDump(given.name())) return;
  if (!given.threads) given.threads = own.threads;
  if (!given.repeat) given.repeat = own.repeat;
  if (!given.opset &&
      (given.name().starts_with("onnxruntime") || given.name().starts_with("openvino")))
    given.opset = own.opset;
  if (!IsOurs(given.name())) return;
  std::ranges::copy(own.disabled_passes, std::back_inserter(given.disabled_passes));
  if (!given.simd.empty() || own.simd.empty()) return;
  if (std::ranges::count(subject::SimdTargets(), own.simd) > 0) {
    given.simd = own.simd;
  } else {
    host.warn(Format("{} is for {}, which this machine lacks", folder.program.string(), own.simd));
  }
}

void Model::MakeSubject() {
  const SubjectRecipe& given = recipe_.subject;
  const std::string name = given.name();
  if (!IsDump(name) || name == "dump:") {
    if (!recipe_.names.empty() || recipe_.is_channels_last)
      throw InputError("--names and --channels-last are for a dump");
    subject_ = MakeLiveSubject(name, given.Settings(), given.timeout);
    return;
  }
  if (!given.disabled_passes.empty() || !given.simd.empty())
    throw InputError("--disable-pass and --simd are for our engine, not for a dump");
  if (given.repeat || given.opset)
    throw InputError("--repeat and --opset are for a subject that runs, not for a dump");
  auto dump = std::make_unique<DumpSubject>(name.substr(name.find(':') + 1), recipe_.names,
                                            recipe_.is_channels_last);
  dump->Constrain(options_.data, recipe_.data.seed.has_value());
  subject_ = std::move(dump);
}

RunRecord Model::NewRecord() const {
  const SubjectSettings settings = recipe_.subject.Settings();
  RunRecord record = {{},
                      {{},
                       subject_->version(),
                       options_.data.seed,
                       Declarations(options_.profile),
                       options_.profile.tolerances,
                       command_,
                       DescribeEnvironment()},
                      program_.path,
                      program_.sha256,
                      settings.threads,
                      settings.simd,
                      settings.disabled_passes,
                      options_.dtype};
  if (const auto* recorded = dynamic_cast<RecordedSubject*>(subject_.get());
      recorded != nullptr && command_.empty())
    record.model = recorded->recording().reference;
  if (subject_->is_ours() && record.simd.empty()) record.simd = subject::SimdTargets().front();
  return record;
}

RunRecord Model::Judge(const RunExtras& extras) {
  constexpr Limits kModelLimits = {.seconds = 600};
  RunRecord record = NewRecord();
  RunResult& result = record;
  options_.measure_drift = extras.measures_drift;
  options_.precision.is_thorough = extras.is_thorough && !is_case_;
  options_.save = extras.save;
  if (gguf_ && !extras.save.empty()) throw InputError("--save is not for a GGUF file");
  const auto judge = [&] {
    if (may_fork_) KeepFreedMemory();
    reference::SetThreads(record.threads);
    result = Run();
    options_.show_progress("");
    return Compact(ToJson(record));
  };
  if (!may_fork_) return FromJson<RunRecord>(ParseJson(judge()));

  const std::shared_ptr<bool> is_diagnosing = Shared<bool>();
  options_.is_diagnosing = is_diagnosing.get();
  const Limits limits = recipe_.subject.LimitsFor(*subject_, is_case_ ? kCaseLimits : kModelLimits);
  std::variant<std::string, Death> end = SuperviseForResult(judge, limits);
  // Diagnosis may meet another bug, on either side, which must not hide the divergence.
  for (const Diagnosing less : {Diagnosing::kWithoutReruns, Diagnosing::kNot}) {
    if (!std::holds_alternative<Death>(end) || !std::exchange(*is_diagnosing, false)) break;
    options_.diagnosing = less;
    end = SuperviseForResult(judge, limits);
  }
  if (const auto* text = std::get_if<std::string>(&end))
    return FromJson<RunRecord>(ParseJson(*text));
  const auto& death = std::get<Death>(end);
  if (death.side != Side::kSubject)
    throw UnsupportedError(Format("the run failed outside the subject, so nothing can be told: {}",
                                  death.cause.data()));
  result = Crashed(program_, subject_->name(), death);
  return record;
}

std::optional<Finding> Model::Reduce(const WantedFailure& wanted, double seconds) {
  // A model's ops are larger than generated ones.
  constexpr Limits kLimits = {.seconds = 20};
  const Plan plan = {
      .subject = recipe_.subject.name(),
      .settings = recipe_.subject.Settings(),
      .profile = options_.profile,
      .given_profile = given_profile_,
      .limits = recipe_.subject.LimitsFor(*subject_, is_case_ ? kCaseLimits : kLimits)};
  if (!gguf_)
    return harness::Reduce({&program_, subject_.get(), options_, plan, wanted, seconds, may_fork_});
  reference::SetThreads(1);  // A process that has had a second one cannot fork.
  const std::optional<Case> c = FindFailingCase(*gguf_, options_, wanted.op);
  if (!c) return std::nullopt;
  Runnable part = ToProgram(*c);
  const Function& function = part.program.Entry();
  for (size_t i = 0; i < part.inputs.size(); ++i)
    part.program.examples[function.values[function.body.arguments[i]].name] = part.inputs[i];
  return harness::Reduce({&part.program,
                          subject_.get(),
                          {.profile = options_.profile},
                          plan,
                          {wanted.op, wanted.kind},
                          seconds,
                          may_fork_});
}

}  // namespace difftest::harness
