#include "harness/campaign/worker.h"

#include <sys/prctl.h>

#include <bit>

#include <csignal>
#include <map>

#include <poll.h>
#include <iostream>
#include "fuzz/edges.h"
#include "fuzz/generate.h"
#include "fuzz/op_table.h"
#include "fuzz/shrink.h"
#include "harness/campaign/board.h"
#include "harness/campaign/finding.h"
#include "harness/campaign/known.h"
#include "harness/campaign/ledger.h"
#include "harness/campaign/trial.h"

namespace difftest::harness {
namespace {

// Cases only get smaller while they shrink, so one that takes this share of the limit has hung.
constexpr double kShrinkingShare = 0.1;

fuzz::Space SpaceOf(const Plan& plan) {
  fuzz::Space space = {OpsOf(plan), TraceModels(plan), plan.kind, subject::SimdTargets()};
  if (!plan.engine.simd.empty()) space.simd = {plan.engine.simd};
  for (const subject::PassInfo& pass : subject::Passes()) space.passes.emplace_back(pass.name);
  return space;
}

Outcome OutcomeOf(const Death& death) {
  return {.verdict = death.side == Side::kSubject ? Verdict::kCrash : Verdict::kInconclusive,
          .failure = Failure{.symptom = Symptom::kCrash,
                             .side = death.side,
                             .cause = death.cause.data(),
                             .is_over_limit = death.is_over_limit}};
}

class Worker {
 public:
  explicit Worker(const Plan& plan) : plan_(plan), cases_(fuzz::Cases(SpaceOf(plan), runner_)) {
    reference::ExpectSmallCases();
    for (size_t i = 0; const std::string& name : CoverageNames())
      places_[name.substr(name.find(": ") + 2)] = i++;
  }

  void Serve() {
    while (true) {
      const std::variant<int, Death> end = Supervise([&] { return Work(); }, plan_.limits);
      if (std::holds_alternative<int>(end)) {
        if (std::get<int>(end) != 0) throw std::runtime_error("a worker failed as it ended");
        return;
      }
      const auto& death = std::get<Death>(end);
      if (death.side != Side::kHarness) {
        ledger_->Record(death);
        continue;
      }
      // An earlier case may have leaked or spoilt the heap, so a new child gets its chance.
      const std::string what =
          Format("a worker failed between the two sides, on case {} of seed {}: {}",
                 ledger_->open_case().value_or(-1), plan_.seed, death.cause.data());
      if (ledger_->RecordStray()) throw std::runtime_error(what);
      std::cerr << "warning: " << what << "\n";
    }
  }

 private:
  int Work() {
    if (const std::optional<int64_t> index = ledger_->open_case()) Investigate(*index);
    for (int64_t index = 0; (index = board_->next_case++) <= board_->last_case;) Investigate(index);
    return 0;
  }

  std::optional<std::vector<Tensor>> RunGuarded(const fuzz::Runnable& runnable) {
    std::optional<std::vector<Tensor>> results;
    if (ledger_->Guard([&] { results = RunNatively(runnable); }) && !killed_reference_)
      killed_reference_ = *runnable.source;
    return results;
  }

  Outcome TryGuarded(const fuzz::Case& c, bool explains = false) {
    Outcome outcome;
    const std::optional<Death> death = ledger_->Guard([&] { outcome = Try(c, plan_, explains); });
    if (!death) return outcome;
    // A subject that spoils the heap often dies only once the reference runs.
    const bool may_be_late = death->side == Side::kReference && !death->is_over_limit;
    const bool is_late = may_be_late && !ledger_->Guard([&] { TryReferenceAlone(c); });
    return OutcomeOf({is_late ? Side::kSubject : death->side, death->is_over_limit, death->cause});
  }

  void Investigate(int64_t index) {
    ledger_->Open(index);
    killed_reference_.reset();
    fuzz::Case c = fuzz::CaseAt(cases_, plan_.seed, index);
    if (killed_reference_) c = *killed_reference_;
    c.settings.disabled_passes.insert(plan_.engine.disabled_passes.begin(),
                                      plan_.engine.disabled_passes.end());
    Outcome outcome = TryGuarded(c);
    if (const auto& first = ledger_->first_failure; first && !outcome.failure) {
      outcome.verdict = first->verdict;
      outcome.failure = {first->symptom, first->side, first->step, "",
                         "it failed once, and not when it was run again"};
    } else if (outcome.failure) {
      ledger_->first_failure = {outcome.verdict, outcome.failure->symptom, outcome.failure->side,
                                outcome.failure->step};
    }
    if (Fails(outcome.verdict)) LowerTo(board_->first_failure, index);
    if (Fails(outcome.verdict) && board_->stops_at_first) LowerTo(board_->last_case, index);
    std::array<bool, kFixedRules.size()> caught = {};
    if (board_->tries_fixed_rules && outcome.verdict == Verdict::kCrash) {
      caught.fill(true);
    } else if (board_->tries_fixed_rules) {
      ledger_->Guard([&] { caught = FixedRulesCatch(c, plan_); });
    }
    if (outcome.failure && (!board_->stops_at_first || index <= board_->last_case))
      Report(c, *outcome.failure, index);
    Count(c, outcome, index, caught);
    ledger_->Close();
  }

  // A repeat is still shrunk the 2nd, 4th, 8th… time. That finds smaller cases, and a second bug
  // that hides behind the first.
  void Report(const fuzz::Case& original, const Failure& first, int64_t index) {
    KnownFindings::Entry* known = known_->Find(original, first);
    Finding finding;
    if (known != nullptr && !std::has_single_bit(known->sightings + 1)) {
      finding = known->AsFinding(plan_.subject);
    } else {
      Failure failure = first;
      const fuzz::Case c = Shrink(original, failure);
      const KnownFindings::Entry entry = KnownFindings::EntryOf(original, first, c, failure);
      known_->Add(entry);
      finding = entry.AsFinding(plan_.subject);
      finding.cause = failure.cause;
      finding.ops = std::ssize(c.steps);
      finding.elements = c.elements();
      finding.files = FilesOf(
          c,
          Format("{} on {}: {}", finding.op,
                 failure.side == Side::kSubject ? plan_.subject : "LibTorch", failure.cause),
          plan_.profile);
    }
    if (known != nullptr) ++known->sightings;
    finding.first_case = index;
    Send(kMessageFile, {finding});
  }

  fuzz::Case Shrink(const fuzz::Case& original, Failure& failure) {
    const Running hurried(Side::kHarness, kShrinkingShare);
    const auto fails = [&](const fuzz::Case& candidate, bool explains = false) {
      const std::optional<Failure> other = TryGuarded(candidate, explains).failure;
      if (other && other->IsLike(failure)) failure = *other;
      return other && other->IsLike(failure);
    };
    fuzz::Case c = fuzz::Minimize(original, runner_, fails,
                                  [&] { return ledger_->MustStop(board_->is_interrupted); });
    if (failure.symptom != Symptom::kCrash) fails(c, true);
    return c;
  }

  void Count(const fuzz::Case& c, const Outcome& outcome, int64_t index,
             const std::array<bool, kFixedRules.size()>& caught) {
    Board& board = *board_;
    ++board.verdicts.at(static_cast<size_t>(outcome.verdict));
    ++board.kinds.at(static_cast<size_t>(c.kind));
    if (outcome.is_invalid) ++board.invalid;
    for (const size_t edge : fuzz::EdgesOf(c)) ++board.coverage.at(edge);
    if (places_.contains(c.settings.simd)) ++board.coverage.at(places_.at(c.settings.simd));
    for (const std::string_view name : outcome.reached)
      ++board.coverage.at(places_.at(std::string(name)));
    const auto counts_of = [&](std::string_view op) -> Board::OpCounts& {
      return board.ops.at(fuzz::FindOp(op) - fuzz::AllOps().data());
    };
    for (const fuzz::Step& step : c.steps) ++counts_of(step.op).cases;
    for (const auto& [op, verdict] : outcome.doubts) {
      if (fuzz::FindOp(op) != nullptr) ++counts_of(op).doubts.at(static_cast<size_t>(verdict));
    }
    for (size_t rule = 0; rule < caught.size(); ++rule) {
      if (caught.at(rule)) LowerTo(board.first_catches.at(rule), index);
    }
  }

  const Plan& plan_;
  std::shared_ptr<Board> board_ = Shared<Board>(kBoardFile);
  std::shared_ptr<Ledger> ledger_ = Shared<Ledger>();
  fuzz::Runner runner_ = [this](const fuzz::Runnable& runnable) { return RunGuarded(runnable); };
  rc::Gen<fuzz::Case> cases_;
  std::map<std::string, size_t> places_;  // In the board's coverage, by name without the group.
  std::shared_ptr<KnownFindings> known_ = Shared<KnownFindings>();
  std::optional<fuzz::Case> killed_reference_;  // As the case was being made.
};

}  // namespace

const std::vector<std::string>& CoverageNames() {
  static const auto kNames = [] {
    std::vector<std::string> names = fuzz::EdgeNames();
    for (const std::string& target : subject::SimdTargets()) names.push_back("simd: " + target);
    for (const std::string_view kernel : subject::Kernels())
      names.push_back(Format("kernel: {}", kernel));
    for (const subject::PassInfo& pass : subject::Passes())
      names.push_back(Format("pass: {}", pass.name));
    return names;
  }();
  return kNames;
}

void ServeCampaign(const Plan& plan) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The campaign may have died before that.
  pollfd messages = {kMessageFile, 0, 0};
  if (poll(&messages, 1, 0) > 0) return;
  reference::SetThreads(1);
  try {
    Worker(plan).Serve();
  } catch (const UnsupportedError& error) {
    Send(kMessageFile, {.error = error.what(), .is_unsupported = true});
  } catch (const std::exception& error) {
    Send(kMessageFile, {.error = error.what()});
  }
}

}  // namespace difftest::harness
