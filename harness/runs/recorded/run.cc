#include "harness/runs/recorded/run.h"

#include <algorithm>
#include <utility>

#include "harness/base/text.h"
#include "harness/explain/causes/diagnose.h"
#include "harness/judge/compare.h"
#include "harness/runs/recorded/conventions.h"
#include "harness/runs/recorded/doubts.h"
#include "harness/runs/recorded/leniency.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

OpResult RowOf(const Recording::Fact& fact, const Function& function) {
  OpResult row = FunctionRow(function, fact.verdict, fact.cause);
  row.origin = fact.origin;
  if (fact.verdict == Verdict::kCrash) return row;
  row.value = fact.value;
  row.op = fact.op;
  if (fact.verdict != Verdict::kDiverge) return row;
  row.evidence = Evidence::kObserved;
  row.ratio = kLargestRatio;
  row.detail = {.op = fact.op};
  return row;
}

// An origin is "file:line", or "module at file:line".
std::string PlaceIn(const std::string& origin) {
  const size_t at = origin.rfind(" at ");
  return at == std::string::npos ? origin : origin.substr(at + 4);
}

int LineIn(const std::string& origin) {
  return static_cast<int>(std::strtol(origin.c_str() + (origin.rfind(':') + 1), nullptr, 10));
}

// The user has never seen the program's text.
void UseLinesOfPython(const Recording& recording, std::vector<OpResult>& rows) {
  std::map<int, int> lines;
  for (const OpResult& row : rows) lines[row.line] = LineIn(row.origin);
  for (OpResult& row : rows) {
    row.line = LineIn(row.origin);
    if (!row.detail) continue;
    Detail& detail = *row.detail;
    std::vector<Suspect>& suspects = detail.suspects;
    for (Suspect& suspect : suspects) suspect.line = LineIn(suspect.origin);
    detail.next.clear();  // A function shows no more than it returns.
    const auto text =
        recording.lines.find(PlaceIn(suspects.size() == 1 ? suspects[0].origin : row.origin));
    detail.source = text == recording.lines.end() ? "" : text->second;
    for (Neighbour& neighbour : detail.neighbours) neighbour.line = lines[neighbour.line];
  }
}

RunResult JudgeValues(const Program& program, RecordedSubject& subject, const RunOptions& options) {
  const Function& function = program.Entry();
  reference::Job job = Prepare(program, {&function}, options.data).jobs.at(0);
  job.profile = options.profile;
  subject.Run(job, {});  // A file that lacks an output is bad input, and no crash.
  try {
    RunResult result = RunModel(program, subject, options);
    if (const std::set<std::string> keys = OtherConventions(job, subject, result.ops);
        !keys.empty()) {
      subject.Withhold(keys);
      result = RunModel(program, subject, options);
      result.assumed.push_back(Format(
          "these differ, but the next layer makes up for it, so they are judged with that: {}",
          Abridge({keys.begin(), keys.end()}, 3)));
    }
    AllowWhatPyTorchDoes(job, subject, result);
    AllowNoiseAroundZero(job, subject, result);
    RaiseDoubts(job, subject, result);
    // Such as a norm's statistics, or what only steered Python.
    std::erase_if(result.ops, [](const OpResult& row) {
      return row.verdict == Verdict::kInconclusive && !row.evidence && row.op != "return";
    });
    return result;
  } catch (const InputError& error) {
    // PyTorch has run these very ops, so it is not the user who is wrong.
    const std::string_view said = error.what();
    const std::string cause = Format(
        "LibTorch {} refuses what PyTorch ran: {}", reference::LibTorchVersion(),
        said.substr(said.starts_with(program.path) ? said.find(' ', program.path.size()) + 1 : 0));
    return {.verdict = Verdict::kUnsupported,
            .subject = subject.name(),
            .ops = {FunctionRow(function, Verdict::kUnsupported, cause)}};
  }
}

}  // namespace

RunResult RunRecorded(const Program& program, RecordedSubject& subject, const RunOptions& options) {
  const Recording& recording = subject.recording();
  const auto ends_the_run = [](const Recording::Fact& fact) {
    return fact.verdict == Verdict::kCrash || fact.verdict == Verdict::kUnsupported;
  };
  RunResult result = {.verdict = Verdict::kInconclusive, .subject = subject.name()};
  if (std::ranges::none_of(recording.facts, ends_the_run))
    result = JudgeValues(program, subject, options);
  for (auto place = result.ops.begin(); const Recording::Fact& fact : recording.facts)
    place = result.ops.insert(place, RowOf(fact, program.Entry())) + 1;
  const bool is_in_doubt =
      std::ranges::count(recording.facts, Verdict::kInconclusive, &Recording::Fact::verdict) > 0;
  result.verdict = WorstOf(result.ops, result.verdict == Verdict::kAgree && !is_in_doubt);
  result.warnings.clear();  // They are for dumps, and for made-up data.
  result.wanted.clear();    // A function shows no more than it returns.
  result.assumed.insert(result.assumed.end(), recording.assumed.begin(), recording.assumed.end());
  for (OpResult& row : result.ops) {
    if (!recording.refuted.empty() && row.cause.starts_with(recording.refuted))
      DropExplanation(row);
  }
  UseLinesOfPython(recording, result.ops);
  return result;
}

RunResult Joined(std::vector<RunResult> runs) {
  RunResult all;
  for (RunResult& run : runs) {
    std::ranges::move(run.ops, std::back_inserter(all.ops));
    for (const auto& [phase, seconds] : run.seconds) all.seconds[phase] += seconds;
  }
  for (OpResult& row : all.ops) row.drift.reset();
  const auto agrees = [](const RunResult& run) { return run.verdict == Verdict::kAgree; };
  all.verdict = WorstOf(all.ops, std::ranges::all_of(runs, agrees));
  all.resolution = ResolutionOf(all.ops);
  return all;
}

}  // namespace difftest::harness
