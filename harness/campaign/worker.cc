#include "harness/campaign/worker.h"

#include <sys/prctl.h>

#include <bit>
#include <chrono>
#include <csignal>
#include <map>

#include "fuzz/edges.h"
#include "fuzz/generate.h"
#include "fuzz/op_table.h"
#include "fuzz/shrink.h"
#include "harness/campaign/board.h"
#include "harness/campaign/finding.h"
#include "harness/campaign/ledger.h"
#include "harness/campaign/trial.h"

namespace difftest::harness {
namespace {

constexpr std::chrono::seconds kShrinkTime(20);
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
          .failure =
              Failure{.symptom = Symptom::kCrash, .side = death.side, .cause = death.cause.data()}};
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
      if (death.side == Side::kHarness) {
        throw std::runtime_error(Format("difftest itself failed on case {} of seed {}: {}",
                                        ledger_->open_case().value_or(-1), plan_.seed,
                                        death.cause.data()));
      }
      ledger_->Record(death);
    }
  }

 private:
  // A shrunk finding, and the dtype that its case had at first.
  struct Known {
    Finding finding;
    DType dtype;
    uint64_t sightings = 1;
  };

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
    return death ? OutcomeOf(*death) : outcome;
  }

  void Investigate(int64_t index) {
    ledger_->Open(index);
    killed_reference_.reset();
    fuzz::Case c = fuzz::CaseAt(cases_, plan_.seed, index);
    if (killed_reference_) c = *killed_reference_;
    c.settings.disabled_passes.insert(plan_.engine.disabled_passes.begin(),
                                      plan_.engine.disabled_passes.end());
    const Outcome outcome = TryGuarded(c);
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

  // The finding that a failure probably repeats. It is still shrunk the 2nd, 4th, 8th… time, which
  // finds smaller cases, and a second bug that hides behind the first.
  Known* FindKnown(const fuzz::Case& c, const Failure& failure) {
    const auto found = std::ranges::find_if(known_, [&](const Known& known) {
      const auto fits = [&](const fuzz::Step& step) {
        const std::vector<std::string> unusual = fuzz::UnusualArguments(step);
        return step.op == known.finding.op && c.DTypeOf(step) == known.dtype &&
               std::ranges::all_of(known.finding.attributes, [&](const std::string& name) {
                 return std::ranges::count(unusual, name) > 0;
               });
      };
      return known.finding.kind == Name(failure.symptom) &&
             known.finding.side == Name(failure.side) &&
             (failure.step ? fits(c.steps[*failure.step]) : std::ranges::any_of(c.steps, fits));
    });
    return found == known_.end() ? nullptr : &*found;
  }

  void Report(const fuzz::Case& c, const Failure& failure, int64_t index) {
    Known* known = FindKnown(c, failure);
    const bool repeats = known != nullptr && !std::has_single_bit(++known->sightings);
    Finding finding = repeats ? known->finding : Shrink(c, failure);
    finding.first_case = index;
    Send(kMessageFile, {finding});
    finding.files.clear();
    if (known == nullptr)
      known_.push_back({finding, c.DTypeOf(c.steps[failure.step.value_or(c.steps.size() - 1)])});
  }

  Finding Shrink(const fuzz::Case& original, Failure failure) {
    const Running hurried(Side::kHarness, kShrinkingShare);
    const auto deadline = std::chrono::steady_clock::now() + kShrinkTime;
    const fuzz::Case c = fuzz::Minimize(
        original, runner_,
        [&](const fuzz::Case& candidate) {
          const std::optional<Failure> other = TryGuarded(candidate).failure;
          if (other && other->IsLike(failure)) failure = *other;
          return other && other->IsLike(failure);
        },
        [&] {
          return ledger_->is_spent() ||
                 (ledger_->is_up_to_date() &&
                  (board_->is_interrupted || std::chrono::steady_clock::now() > deadline));
        });
    if (failure.symptom != Symptom::kCrash)
      failure.cause = TryGuarded(c, true).failure.value_or(failure).cause;
    const fuzz::Step& step = c.steps[failure.step.value_or(c.steps.size() - 1)];
    return {.subject = plan_.subject,
            .side = std::string(Name(failure.side)),
            .op = step.op,
            .kind = std::string(Name(failure.symptom)),
            .dtype = std::string(Name(c.DTypeOf(step))),
            .attributes = fuzz::UnusualArguments(step),
            .cause = failure.cause,
            .ops = std::ssize(c.steps),
            .elements = c.elements(),
            .files = FilesOf(
                c,
                Format("{} on {}: {}", step.op,
                       failure.side == Side::kSubject ? plan_.subject : "LibTorch", failure.cause),
                plan_.profile)};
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
  std::vector<Known> known_;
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
