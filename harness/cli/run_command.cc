#include <malloc.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "harness/cli/commands.h"
#include "harness/cli/summary.h"
#include "harness/store/store.h"
#include "harness/subjects/dump.h"
#include "harness/subjects/engine_subject.h"
#include "harness/text.h"
#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/read.h"
#include "reports/html.h"

namespace difftest::harness {
namespace {

std::unique_ptr<Subject> MakeSubject(const Arguments& arguments, DataOptions& data) {
  constexpr std::string_view kDump = "dump:";
  if (arguments.subject == "engine") return std::make_unique<EngineSubject>(arguments.engine);
  if (!arguments.subject.starts_with(kDump)) {
    throw InputError(
        Format("there is no subject '{}'; choose engine or dump:FILE", arguments.subject));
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

ExitStatus StatusOf(Verdict verdict) {
  if (Passes(verdict)) return ExitStatus::kAgree;
  return Fails(verdict) ? ExitStatus::kDiverge : ExitStatus::kUndecided;
}

}  // namespace

ExitStatus RunCommand(const Arguments& arguments, const Console& console) {
  KeepFreedMemory();
  const Program program = ReadProgram(arguments.model(), arguments.blobs);
  RefuseToOverwriteSources(arguments, program);
  RunOptions options = {.function = arguments.function,
                        .data = arguments.data,
                        .measure_drift = !arguments.report.empty(),
                        .save = arguments.save,
                        .dtype = arguments.dtype,
                        .carries = arguments.carries};
  const std::unique_ptr<Subject> subject = MakeSubject(arguments, options.data);
  Store store(arguments.database);  // Before the work, so that a bad path wastes none.
  reference::SetThreads(arguments.engine.threads);

  RunRecord record = {.model = program.path,
                      .model_sha256 = program.sha256,
                      .seed = options.data.seed,
                      .threads = arguments.engine.threads,
                      .disabled_passes = arguments.engine.disabled_passes,
                      .dtype = arguments.dtype,
                      .environment = DescribeEnvironment()};
  if (arguments.subject == "engine") {
    record.simd =
        arguments.engine.simd.empty() ? subject::SimdTargets().front() : arguments.engine.simd;
  }
  record.result = RunModel(program, *subject, options);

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

}  // namespace difftest::harness
