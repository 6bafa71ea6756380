#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>

#include <bit>
#include <csignal>
#include <iostream>
#include <map>

#include "fuzz/edges.h"
#include "fuzz/generate.h"
#include "fuzz/op_table.h"
#include "harness/base/supervisor.h"
#include "harness/engines/exposure.h"
#include "harness/engines/live.h"
#include "harness/runs/campaign/case_runner.h"
#include "harness/runs/campaign/crash_log.h"
#include "harness/runs/campaign/finding.h"
#include "harness/runs/campaign/known.h"
#include "harness/runs/campaign/message.h"
#include "harness/runs/campaign/plan.h"
#include "harness/runs/campaign/shrink_budget.h"
#include "harness/runs/campaign/trial.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

fuzz::Space SpaceOf(const Plan& plan) {
  fuzz::Space space = {OpsOf(plan), TraceModels(plan), plan.kind};
  const std::shared_ptr<Subject> engine = MakeLiveSubject(plan.subject, plan.settings);
  if (engine->is_ours()) {
    space.simd =
        plan.settings.simd.empty() ? subject::SimdTargets() : std::vector{plan.settings.simd};
    for (const subject::PassInfo& pass : subject::Passes()) space.passes.emplace_back(pass.name);
    return space;
  }
  space.opsets = plan.settings.opset > 0 ? std::vector{plan.settings.opset} : engine->Opsets();
  space.admits = [engine](const Case& c, const Step& step) {
    const auto fits = [&](Ref ref) { return engine->Has(c[ref].dtype); };
    return engine->Supports(step.op) && std::ranges::all_of(step.Reads(), fits) &&
           std::ranges::all_of(step.results, fits);
  };
  return space;
}

// Repeats have to be real runs.
int BatchSizeOf(const Plan& plan) {
  const std::unique_ptr<Subject> subject = MakeLiveSubject(plan.subject, plan.settings);
  const auto* engine = dynamic_cast<const FlatSubject*>(subject.get());
  return engine == nullptr || plan.settings.repeat > 1 ? 1 : engine->batch_size();
}

// The cases that a worker has taken and not begun. They outlast its children.
struct Batch {
  int64_t next = 0;
  int left = 0;
};

class Worker {
 public:
  explicit Worker(const Plan& plan)
      : plan_(plan), cases_(fuzz::Cases(SpaceOf(plan), case_runner_.runner())) {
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
        // Whatever has died in an announcement will again, in its own case.
        if (crashes_->open_case()) crashes_->Record(death);
        continue;
      }
      // An earlier case may have leaked or spoilt the heap, so a new child gets its chance.
      const std::string what =
          Format("a worker failed between the two sides, on case {} of seed {}: {}",
                 crashes_->open_case().value_or(-1), plan_.seed, death.cause.data());
      if (crashes_->RecordStray()) throw std::runtime_error(what);
      std::cerr << "warning: " << what << "\n";
    }
  }

 private:
  int Work() {
    try {
      if (const std::optional<int64_t> index = crashes_->open_case()) Investigate(*index);
      for (int64_t index = 0; (index = NextCase()) <= shared_->last_case;) Investigate(index);
    } catch (const HarnessFailure& failure) {
      Send(kMessageFile, {.error = failure.cause});
    }
    return 0;
  }

  int64_t NextCase() {
    if (batch_->left == 0) {
      *batch_ = {shared_->next_case.fetch_add(shared_->stride * batch_size_), batch_size_};
      if (batch_size_ > 1) AnnounceBatch();
    }
    --batch_->left;
    return std::exchange(batch_->next, batch_->next + shared_->stride);
  }

  // It only saves time. A case that fails here shows that when its turn comes.
  void AnnounceBatch() {
    std::unique_ptr<Subject> subject;
    const auto tell = [&](const std::function<void(FlatSubject&)>& message) {
      try {
        const Running running(Side::kSubject);
        if (subject) message(dynamic_cast<FlatSubject&>(*subject));
      } catch (const std::exception& error) {
        ThrowIfShortage(error);
      }
    };
    for (int i = 0; i < batch_size_; ++i) {
      const int64_t index = batch_->next + i * shared_->stride;
      if (index > shared_->last_case) break;
      const Case c = fuzz::CaseAt(cases_, plan_.seed, index);
      subject = SubjectFor(c, plan_);
      tell([&](FlatSubject& engine) { AnnounceRuns(engine, JobOf(ToProgram(c))); });
    }
    tell(&FlatSubject::EndBatch);
  }

  void Investigate(int64_t index) {
    crashes_->Open(index);
    case_runner_.TakeKiller();
    Case c = fuzz::CaseAt(cases_, plan_.seed, index);
    if (const std::optional<Case> killer = case_runner_.TakeKiller()) c = *killer;
    c.settings.disabled_passes.insert(plan_.settings.disabled_passes.begin(),
                                      plan_.settings.disabled_passes.end());
    c.settings.repeat = plan_.settings.repeat;
    Outcome outcome = case_runner_.Try(c);
    if (const auto& first = crashes_->first_failure; first && !outcome.failure) {
      outcome.verdict = first->verdict;
      outcome.failure = {first->symptom, first->side, first->step, "",
                         "it failed once, and not when it was run again"};
    } else if (outcome.failure) {
      crashes_->first_failure = {outcome.verdict, outcome.failure->symptom, outcome.failure->side,
                                 outcome.failure->step};
    }
    if (Fails(outcome.verdict)) shared_->has_failure = true;
    if (Fails(outcome.verdict) && shared_->stops_at_first) LowerTo(shared_->last_case, index);
    Message message = {TallyOf(c, outcome, index)};
    if (shared_->tries_fixed_rules && outcome.verdict == Verdict::kCrash) {
      message.tally.caught.fill(true);
    } else if (shared_->tries_fixed_rules) {
      crashes_->Guard([&] { message.tally.caught = FixedRulesCatch(c, plan_); });
    }
    if (outcome.failure && index <= shared_->last_case)
      message.finding = FindingOf({c, *outcome.failure}, index);
    Send(kMessageFile, message);
    crashes_->Close();
    budget_->EndCase();
  }

  // Unless every failure is shrunk, a repeat still is the 2nd, 4th, 8th… time. That finds smaller
  // cases, and a second bug that hides behind the first.
  Finding FindingOf(const FailingCase& first, int64_t index) {
    budget_->StartShrinking();
    const bool is_brief = !shared_->shrinks_every_failure && budget_->is_spent();
    KnownFindings::Entry* known = shared_->shrinks_every_failure ? nullptr : known_->Find(first);
    Finding finding = known != nullptr && (is_brief || !std::has_single_bit(known->sightings + 1))
                          ? known->AsFinding(plan_.subject)
                          : Shrunk(first, is_brief);
    if (known != nullptr) ++known->sightings;
    finding.first_case = finding.shrunk_from = index;
    finding.size = ErrorSize(first.failure.row);
    return finding;
  }

  // It gets a cause and files only if it is this worker's smallest of its signature.
  Finding Shrunk(const FailingCase& first, bool is_brief) {
    const std::chrono::seconds allowed(is_brief ? 2 : 20);
    const auto is_hurried = [&] { return shared_->cuts_shrinking_short.load(); };
    FailingCase last = case_runner_.Shrink(first, allowed, is_hurried);
    const KnownFindings::Entry entry = KnownFindings::EntryOf(first, last);
    Finding finding = entry.AsFinding(plan_.subject);
    if (known_->IsSmallest(entry)) {
      if (!is_brief) case_runner_.Explain(last, is_hurried() ? nullptr : &first);
      Attach(last, plan_, finding);
    }
    known_->Add(entry);
    return finding;
  }

  Tally TallyOf(const Case& c, const Outcome& outcome, int64_t index) const {
    Tally tally = {index, outcome.verdict, static_cast<size_t>(c.kind), outcome.is_invalid};
    std::ranges::copy(fuzz::EdgesOf(c), std::back_inserter(tally.reached));
    if (places_.contains(c.settings.simd)) tally.reached.push_back(places_.at(c.settings.simd));
    for (const std::string_view name : outcome.reached)
      tally.reached.push_back(places_.at(std::string(name)));
    const auto place_of = [](std::string_view op) -> size_t {
      return fuzz::FindOp(op) - fuzz::AllOps().data();
    };
    // A crash does not say where it was, unless there is only one step.
    const auto is_blamed = [&](size_t step) {
      return Fails(outcome.verdict) && (c.steps.size() == 1 || outcome.failure->step == step);
    };
    for (size_t step = 0; step < c.steps.size(); ++step) {
      tally.ops.push_back(place_of(c.steps[step].op));
      if (outcome.conclusive.contains(step) || is_blamed(step))
        tally.conclusive.push_back(tally.ops.back());
    }
    for (const auto& [op, verdict] : outcome.doubts) {
      if (fuzz::FindOp(op) != nullptr) tally.doubts.emplace_back(place_of(op), verdict);
    }
    return tally;
  }

  const Plan& plan_;
  std::shared_ptr<SharedState> shared_ = Shared<SharedState>(kSharedFile);
  std::shared_ptr<CrashLog> crashes_ = Shared<CrashLog>();
  int batch_size_ = BatchSizeOf(plan_);
  std::shared_ptr<Batch> batch_ = Shared<Batch>();
  CaseRunner case_runner_{plan_, *crashes_};
  rc::Gen<Case> cases_;
  std::map<std::string, size_t> places_;  // In CoverageNames(), by name without the group.
  std::shared_ptr<KnownFindings> known_ = Shared<KnownFindings>();
  std::shared_ptr<ShrinkBudget> budget_ = Shared<ShrinkBudget>();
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
  // A subject's child must not keep the campaign waiting for the end of the pipe.
  for (const int file : {kSharedFile, kMessageFile}) fcntl(file, F_SETFD, FD_CLOEXEC);
  reference::SetThreads(1);
  try {
    Worker(plan).Serve();
  } catch (const UnsupportedError& error) {
    Send(kMessageFile, {.error = error.what(), .is_unsupported = true});
  } catch (const HarnessFailure& failure) {
    Send(kMessageFile, {.error = failure.cause});
  } catch (const std::exception& error) {
    Send(kMessageFile, {.error = error.what()});
  }
}

}  // namespace difftest::harness
