// The process that the Python package starts once. It answers each line of JSON with one. The two
// are released together, so these messages are no public format.

#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "harness/cli/command_table.h"
#include "harness/cli/summary.h"
#include "harness/results/page.h"
#include "harness/results/publish.h"
#include "harness/runs/model.h"
#include "harness/runs/recorded/run.h"
#include "ir/files/file.h"
#include "reports/reports.h"

namespace difftest::harness {

BOOST_DESCRIBE_STRUCT(RecordedFiles, (), (program, inputs, values, reference, recording))
BOOST_DESCRIBE_STRUCT(PythonCheck, (), (name, run, files))

namespace {

// Python may be killed while an op takes minutes.
void EndWithClient() {
  std::thread([] {
    pollfd input = {.fd = STDIN_FILENO, .events = 0, .revents = 0};
    while (poll(&input, 1, -1) < 0) {
    }
    std::this_thread::sleep_for(std::chrono::seconds(1));  // An idle process ends by itself.
    _exit(0);
  }).detach();
}

// Touching fresh pages is a fifth of a small check's time. Large tensors go back to the system at
// once, since Python needs room beside this process.
void KeepSomeFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);   // NOLINT(concurrency-mt-unsafe): no other thread runs yet.
  mallopt(M_TRIM_THRESHOLD, 256 << 20);  // NOLINT(concurrency-mt-unsafe)
}

Json Summarized(const RunRecord& run) {
  return {{"run", ToJson(run)}, {"summary", SummarizeRun(run, false)}};
}

Json AnswerJudge(const Json& request) {
  const Diagnosing diagnosing =
      request.value("diagnose", true) ? Diagnosing::kWithReruns : Diagnosing::kNot;
  return Summarized(
      Model(FromJson<RecordedFiles>(request.at("files")), request.at("threads"), diagnosing)
          .Judge());
}

Json AnswerJoin(const Json& request) {
  const auto runs = FromJson<std::vector<RunRecord>>(request.at("runs"));
  RunRecord all = runs.at(0);
  static_cast<RunResult&>(all) = Joined({runs.begin(), runs.end()});
  all.subject = runs[0].subject;
  all.assumed = Texts(request.at("assumed"));
  return Summarized(all);
}

Json AnswerPublish(const Json& request) {
  const std::string database = Text(request.at("db"));
  const std::string report = Text(request.at("report"));
  Store store(database.empty() ? kInMemory : database);
  auto checks = FromJson<std::vector<PythonCheck>>(request.at("checks"));
  Id id = {Id::Kind::kRun, 0};
  for (PythonCheck& check : checks) {
    AddPythonCheck(check, store);
    id.number = check.run.id.value_or(0);
  }
  if (request.contains("command"))
    id = {Id::Kind::kGate, AddTests(checks, Texts(request.at("command")), store).id.value_or(0)};
  if (!report.empty())
    WriteFile(report, reports::RenderHtml(Compact(PageOf(store, id, {"difftest", database}))));
  return {{"id", id.number}};
}

Json Answer(const Json& request) {
  const std::string verb = request.at("do");
  std::filesystem::current_path(Text(request.at("folder")));
  if (verb == "has_bound") return {{"has_bound", reference::HasBound(Text(request.at("op")))}};
  if (verb == "judge") return AnswerJudge(request);
  if (verb == "join") return AnswerJoin(request);
  if (verb == "publish") return AnswerPublish(request);
  throw InputError("there is no request '" + verb + "'");
}

}  // namespace

ExitStatus PythonCommand(Invocation& cli) {
  cli.Parse();
  KeepSomeFreedMemory();
  EndWithClient();
  for (std::string line; std::getline(std::cin, line);) {
    Json reply;
    try {
      reply = Answer(ParseJson(line));
    } catch (const std::bad_alloc&) {
      reply = {{"error", "out of memory"}};
    } catch (const std::exception& error) {
      reply = {{"error", error.what()}};
    }
    // A library may print too, so a reply starts a line, with a mark of its own.
    cli.Write("\n\x1e" + Compact(reply) + "\n");
    if (constexpr size_t kMostIdle = 512 << 20; mallinfo2().fordblks > kMostIdle) malloc_trim(0);
  }
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
