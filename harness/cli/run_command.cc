#include <malloc.h>

#include <memory>
#include <nlohmann/json.hpp>

#include <csignal>
#include "harness/cli/commands.h"
#include "harness/cli/summary.h"
#include "harness/files/case_folder.h"
#include "harness/isolation.h"
#include "harness/store/store.h"
#include "harness/subjects/dump.h"
#include "harness/subjects/engine_subject.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/read.h"
#include "reports/html.h"

namespace difftest::harness {
namespace {

std::unique_ptr<Subject> MakeSubject(const Arguments& arguments, DataOptions& data) {
  constexpr std::string_view kDump = "dump:";
  if (auto live = MakeLiveSubject(arguments.subject, arguments.engine)) return live;
  if (!arguments.subject.starts_with(kDump)) {
    throw InputError(Format("there is no subject '{}'; choose engine, fault:NAME or dump:FILE",
                            arguments.subject));
  }
  if (!arguments.engine.disabled_passes.empty() || !arguments.engine.simd.empty()) {
    throw InputError("--disable-pass and --simd are for our engine, not for a dump");
  }
  auto dump = std::make_unique<DumpSubject>(arguments.subject.substr(kDump.size()));
  dump->Constrain(data, arguments.has_seed);
  return dump;
}

// A slip such as `--report model.mlir` must not cost the user a file.
void RefuseToOverwriteSources(const Arguments& arguments, const Program& program) {
  const std::string dump = arguments.subject.substr(arguments.subject.find(':') + 1);
  for (const std::string& output : {arguments.report, arguments.save}) {
    for (const std::filesystem::path& source :
         {std::filesystem::path(program.path), arguments.blobs, arguments.data.inputs,
          arguments.data.weights, std::filesystem::path(dump),
          std::filesystem::path(arguments.database)}) {
      std::error_code either_is_missing;
      if (std::filesystem::equivalent(output, source, either_is_missing))
        throw InputError(output, "this run reads that file, and will not overwrite it");
    }
  }
}

// Judging makes and drops large tensors at every op. By default glibc hands each back to the
// system, and touching fresh pages then takes longer than the arithmetic.
void KeepFreedMemory() {
  constexpr int kBytes = 1 << 30;
  mallopt(M_MMAP_THRESHOLD, kBytes);  // NOLINT(concurrency-mt-unsafe): no other thread runs yet.
  mallopt(M_TRIM_THRESHOLD, kBytes);  // NOLINT(concurrency-mt-unsafe)
}

// A case folder stands for its program, with its inputs, and its settings where no option is given.
Profile OpenCase(Arguments& arguments, const Console& console) {
  const CaseFolder folder = ReadCaseFolder(arguments.model());
  arguments.models = {folder.program};
  if (arguments.data.inputs.empty()) arguments.data.inputs = folder.inputs;
  if (arguments.subject.starts_with("dump:")) return folder.profile;
  subject::Options& engine = arguments.engine;
  if (!arguments.has_threads) engine.threads = folder.settings.threads;
  engine.disabled_passes.insert(folder.settings.disabled_passes.begin(),
                                folder.settings.disabled_passes.end());
  if (engine.simd.empty() && !folder.settings.simd.empty()) {
    if (std::ranges::count(subject::SimdTargets(), folder.settings.simd) > 0) {
      engine.simd = folder.settings.simd;
    } else {
      Warn(console, {Format("the case is for {}, which this machine lacks", folder.settings.simd)});
    }
  }

  return folder.profile;
}

// A run whose subject took the process with it. Nothing is known of the ops.
RunResult Crashed(const Program& program, const std::string& subject, const Death& death) {
  OpResult row;
  row.verdict = Verdict::kCrash;
  row.cause = death.cause.data();
  row.function = row.value =
      program.Entries().size() == 1 ? program.Entry().name : "one of the functions";
  row.op = "function";
  return {.verdict = Verdict::kCrash, .subject = subject, .ops = {row}};
}

ExitStatus Publish(const RunRecord& record, Store& store, const Arguments& arguments,
                   const Console& console) {
  // The result is shown first, so that it is not lost if a file cannot be written.
  Warn(console, record.result.warnings);
  *console.out << (arguments.json ? Dump(ToJson(record)) : Summarize(record, console.color))
               << std::flush;
  const int64_t id = store.Add(record);
  if (!arguments.report.empty())
    WriteFile(arguments.report, reports::RenderHtml(Dump(ToJson(record))));
  if (!arguments.json) {
    *console.out << Printable(Format("\nRecorded as run {} in {}. {}\n", id, arguments.database,
                                     arguments.report.empty()
                                         ? "For every op, add --report FILE or --json."
                                         : "Every op is in " + arguments.report + "."));
  }
  return StatusOf(record.result.verdict);
}

}  // namespace

ExitStatus RunCommand(const Arguments& given, const Console& console) {
  constexpr Limits kModelLimits = {.seconds = 600};
  KeepFreedMemory();
  Arguments arguments = given;
  const std::optional<Profile> of_case =
      IsCaseFolder(given.model()) ? std::optional(OpenCase(arguments, console)) : std::nullopt;
  const Program program = ReadProgram(arguments.model(), arguments.blobs);
  RefuseToOverwriteSources(arguments, program);
  RunOptions options = {.function = arguments.function,
                        .data = arguments.data,
                        .measure_drift = !arguments.report.empty(),
                        .save = arguments.save,
                        .dtype = arguments.dtype,
                        .carries = arguments.carries};
  const std::unique_ptr<Subject> subject = MakeSubject(arguments, options.data);
  options.profile = of_case.value_or(subject->profile());
  if (!arguments.profile.empty())
    options.profile = ReadProfile(arguments.profile, subject->profile());

  RunRecord record = {.model = program.path,
                      .model_sha256 = program.sha256,
                      .seed = options.data.seed,
                      .threads = arguments.engine.threads,
                      .disabled_passes = arguments.engine.disabled_passes,
                      .dtype = arguments.dtype,
                      .profile = options.profile,
                      .environment = DescribeEnvironment()};
  if (!arguments.subject.starts_with("dump:")) {
    record.simd =
        arguments.engine.simd.empty() ? subject::SimdTargets().front() : arguments.engine.simd;
  }
  const auto judge = [&] {
    Store store(arguments.database);  // Before the work, so that a bad path wastes none.
    reference::SetThreads(arguments.engine.threads);
    record.result = RunModel(program, *subject, options);
    return Publish(record, store, arguments, console);
  };
  if (!console.may_fork) return judge();

  const std::variant<int, Death> end =
      Supervise([&] { return static_cast<int>(Reporting(console, judge)); },
                LimitsOf(arguments, of_case ? kCaseLimits : kModelLimits));
  if (const int* status = std::get_if<int>(&end)) return static_cast<ExitStatus>(*status);
  const auto& death = std::get<Death>(end);
  // Whoever read the output has left, and this process ends as the child did.
  if (death.signal == SIGPIPE && death.side == Side::kHarness)
    static_cast<void>(std::raise(SIGPIPE));
  if (death.side != Side::kSubject)
    throw UnsupportedError(Format("the run failed outside the subject, so nothing can be told: {}",
                                  death.cause.data()));
  record.result = Crashed(program, subject->name(), death);
  Store store(arguments.database);
  return Publish(record, store, arguments, console);
}

}  // namespace difftest::harness
