#include "harness/cli/model.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "harness/files/case_folder.h"
#include "harness/gate/config.h"
#include "harness/record.h"

#include "harness/cli/overwriting.h"
#include "harness/subjects/dump.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "harness/unjudged.h"
#include "ir/onnx/types.h"

namespace difftest::harness {
namespace {

constexpr Limits kModelLimits = {.seconds = 600};

std::unique_ptr<Subject> MakeSubject(const Arguments& arguments, DataOptions& data) {
  if (!IsDump(arguments.subject) || arguments.subject == "dump:") {
    if (arguments.Has("names") || arguments.Has("channels-last"))
      throw InputError("--names and --channels-last are for a dump");
    return MakeLiveSubject(arguments.subject, arguments.settings(), arguments.timeout);
  }
  if (!arguments.engine.disabled_passes.empty() || !arguments.engine.simd.empty()) {
    throw InputError("--disable-pass and --simd are for our engine, not for a dump");
  }
  if (arguments.repeat || arguments.opset > 0)
    throw InputError("--repeat and --opset are for a subject that runs, not for a dump");
  auto dump =
      std::make_unique<DumpSubject>(arguments.subject.substr(arguments.subject.find(':') + 1),
                                    arguments.Get("names"), arguments.Has("channels-last"));
  dump->Constrain(data, arguments.Has("seed"));
  return dump;
}

// Judging makes and drops large tensors at every op. By default glibc hands each back to the
// system, and touching fresh pages then takes longer than the arithmetic.
void KeepFreedMemory() {
  constexpr int kBytes = 1 << 30;
  mallopt(M_MMAP_THRESHOLD, kBytes);  // NOLINT(concurrency-mt-unsafe): no other thread runs yet.
  mallopt(M_TRIM_THRESHOLD, kBytes);  // NOLINT(concurrency-mt-unsafe)
}

// A case folder stands for its program, with its inputs, and its settings where no option is given.
void OpenCase(const CaseFolder& folder, Arguments& arguments, const Console& console) {
  arguments.operands = {folder.program};
  if (arguments.data.inputs.empty()) arguments.data.inputs = folder.inputs;
  if (IsDump(arguments.subject)) return;
  subject::Options& engine = arguments.engine;
  if (!arguments.Has("threads")) engine.threads = folder.settings.threads;
  if (!arguments.repeat) arguments.repeat = folder.settings.repeat;
  if (arguments.opset == 0 && arguments.subject.starts_with("onnxruntime"))
    arguments.opset = folder.settings.opset;
  if (!IsOurs(arguments.subject)) return;
  engine.disabled_passes.insert(folder.settings.disabled_passes.begin(),
                                folder.settings.disabled_passes.end());
  if (!engine.simd.empty() || folder.settings.simd.empty()) return;
  if (std::ranges::count(subject::SimdTargets(), folder.settings.simd) > 0) {
    engine.simd = folder.settings.simd;
  } else {
    Warn(console, {Format("{} is for {}, which this machine lacks", folder.program.string(),
                          folder.settings.simd)});
  }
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

Model::Model(const Arguments& given, const Console& console)
    : arguments_(given),
      may_fork_(console.may_fork),
      command_(given.Words(RunRecipe())),
      is_case_(IsCaseFolder(given.operand())) {
  KeepFreedMemory();
  command_.insert(command_.begin(), AsOperand(given.operand()));
  const std::optional<CaseFolder> folder =
      is_case_ ? std::optional(ReadCaseFolder(given.operand())) : std::nullopt;
  if (folder) OpenCase(*folder, arguments_, console);
  program_ = arguments_.ReadModel(arguments_.operand());
  RefuseToOverwrite(arguments_, program_.path);
  options_ = {.function = given.Get("function"),
              .data = arguments_.data,
              .save = given.Get("save"),
              .dtype = given.dtype,
              .carries = given.carries,
              .expect = given.Get("expect"),
              .precision = {given.min_sqnr_db, given.Get("float-model")}};
  subject_ = MakeSubject(arguments_, options_.data);
  const Profile declared =
      onnx::HasOnnxOps(program_) ? subject_->onnx_profile() : subject_->profile();
  options_.profile = folder ? Combined(declared, folder->profile) : declared;
  if (given.Has("profile")) options_.profile = ReadProfile(given.Get("profile"), declared);
  if (given.Has("config"))
    options_.profile = ReadGateProfile(given.Get("config"), options_.profile);
  // What a case states holds for its own inputs, at its own precision.
  if (folder && !given.Has("inputs") && !given.Has("input") && !given.dtype)
    options_.stated = {folder->expected, folder->tolerance};
}

Json Model::Judge(bool measures_drift, bool is_thorough) {
  const subject::Options& engine = arguments_.engine;
  RunRecord record = {.model = program_.path,
                      .model_sha256 = program_.sha256,
                      .seed = options_.data.seed,
                      .threads = engine.threads,
                      .disabled_passes = engine.disabled_passes,
                      .dtype = arguments_.dtype,
                      .profile = options_.profile,
                      .command = command_,
                      .environment = DescribeEnvironment(),
                      .subject_version = subject_->version()};
  if (subject_->is_ours())
    record.simd = engine.simd.empty() ? subject::SimdTargets().front() : engine.simd;
  options_.measure_drift = measures_drift;
  options_.precision.is_thorough = is_thorough && !is_case_;
  const auto judge = [&] {
    reference::SetThreads(engine.threads);
    record.result = RunModel(program_, *subject_, options_);
    return Compact(ToJson(record));
  };
  if (!may_fork_) return ParseJson(judge());

  const std::shared_ptr<bool> is_diagnosing = Shared<bool>();
  options_.is_diagnosing = is_diagnosing.get();
  const Limits limits = LimitsOf(arguments_, *subject_, is_case_ ? kCaseLimits : kModelLimits);
  std::variant<std::string, Death> end = SuperviseForResult(judge, limits);
  // Diagnosis may meet another bug, on either side, which must not hide the divergence.
  for (const Diagnosing less : {Diagnosing::kWithoutReruns, Diagnosing::kNot}) {
    if (!std::holds_alternative<Death>(end) || !std::exchange(*is_diagnosing, false)) break;
    options_.diagnosing = less;
    end = SuperviseForResult(judge, limits);
  }
  if (const auto* text = std::get_if<std::string>(&end)) return ParseJson(*text);
  const auto& death = std::get<Death>(end);
  if (death.side != Side::kSubject)
    throw UnsupportedError(Format("the run failed outside the subject, so nothing can be told: {}",
                                  death.cause.data()));
  record.result = Crashed(program_, subject_->name(), death);
  return ToJson(record);
}

std::optional<Finding> Model::Reduce(const Quarry& quarry, double seconds) {
  // A model's ops are larger than generated ones.
  constexpr Limits kLimits = {.seconds = 20};
  const Plan plan = {.subject = arguments_.subject,
                     .settings = arguments_.settings(),
                     .profile = options_.profile,
                     .limits = LimitsOf(arguments_, *subject_, is_case_ ? kCaseLimits : kLimits)};
  return harness::Reduce({&program_, subject_.get(), options_, plan, quarry, seconds, may_fork_});
}

}  // namespace difftest::harness
