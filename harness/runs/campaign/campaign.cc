#include "harness/runs/campaign/campaign.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <list>
#include <map>
#include <thread>

#include "fuzz/op_table.h"
#include "harness/base/process.h"
#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/runs/campaign/message.h"
#include "ir/error.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

volatile std::sig_atomic_t interruption = 0;  // The signal.

// While it lives, Ctrl-C and `kill` only ask the campaign to end. A second Ctrl-C ends it all.
class Interruptible {
 public:
  Interruptible() {
    interruption = 0;
    struct sigaction action = {};
    action.sa_handler = [](int signal) { interruption = signal; };
    for (size_t i = 0; i < kSignals.size(); ++i) {
      action.sa_flags = kSignals.at(i) == SIGINT ? static_cast<int>(SA_RESETHAND) : 0;
      sigaction(kSignals.at(i), &action, &before_.at(i));
    }
  }
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals.at(i), &before_.at(i), nullptr);
  }

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM};
  std::array<struct sigaction, kSignals.size()> before_ = {};
};

class WorkerDied : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

Descriptor NewSharedFile() {
  Descriptor file(memfd_create("difftest campaign", MFD_CLOEXEC));
  if (ftruncate(file.number(), sizeof(SharedState)) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot share memory");
  return file;
}

// Ctrl-C does not reach it, so it can finish what it has found. A stray print of its is no result.
class WorkerProcess {
 public:
  WorkerProcess(const std::vector<std::string>& command, const Descriptor& shared)
      : process_(command, {{kSharedFile, shared.number()},
                           {kMessageFile, messages_.writer.number()},
                           {STDOUT_FILENO, STDERR_FILENO}}) {
    messages_.writer.Close();
  }

  int file() const { return messages_.reader.number(); }

  // Hands over the messages that have come. False once the worker is done. Throws WorkerDied.
  bool Read(const std::function<void(Message)>& handle) {
    const std::optional<std::string> more = messages_.reader.Read();
    bytes_ += more.value_or("");
    while (std::optional<Message> message = Receive(bytes_)) handle(std::move(*message));
    if (!more && process_.Wait() != 0)
      throw WorkerDied("a worker is gone: " + DescribeExit(process_.Wait()));
    return more.has_value();
  }

 private:
  Pipe messages_ = Pipe::Open();
  Process process_;
  std::string bytes_;
};

class Campaign {
 public:
  Campaign(const CampaignOptions& options, const CampaignHooks& hooks)
      : options_(options), hooks_(hooks) {
    new (shared_.get()) SharedState();
    shared_->next_case = NextToCount();
    shared_->stride = options.shard.count;
    if (options.cases) shared_->last_case = *options.cases - 1;
    shared_->stops_at_first = options.stops_at_first;
    shared_->tries_fixed_rules = options.tries_fixed_rules;
    shared_->shrinks_every_failure = options.shrinks_every_failure;
    for (const std::string& name : CoverageNames()) result_.coverage.emplace_back(name, 0);
    for (const fuzz::OpRow& op : fuzz::AllOps()) result_.ops.push_back({op.name});
  }

  CampaignResult Run() {
    constexpr int kGlanceMilliseconds = 100;
    const Interruptible interruptible;
    const int64_t first_case = shared_->next_case;
    std::list<WorkerProcess> workers;
    while (std::ssize(workers) < options_.workers)
      workers.emplace_back(options_.worker_command, shared_file_);
    for (Clock::time_point cases_started = started_; !workers.empty();) {
      std::vector<pollfd> files;
      for (const WorkerProcess& worker : workers) files.push_back({worker.file(), POLLIN, 0});
      poll(files.data(), files.size(), kGlanceMilliseconds);
      result_.seconds = SecondsSince(started_);
      if (shared_->has_failure && !result_.first_failure_seconds)
        result_.first_failure_seconds = result_.seconds;
      const bool is_any_gone = ReadFrom(workers, files);

      result_.was_interrupted = interruption != 0;
      // Once it is resumed, a case that is half shrunk would be a finding too many.
      shared_->cuts_shrinking_short = result_.was_interrupted && !options_.shrinks_every_failure;
      // The time starts with the first case, so that a large model leaves some for its cases.
      const bool has_begun = shared_->next_case != first_case;
      if (!has_begun) cases_started = Clock::now();
      const bool is_late = options_.seconds && SecondsSince(cases_started) > *options_.seconds;
      if (result_.was_interrupted || (is_late && has_begun))
        LowerTo(shared_->last_case, shared_->next_case - 1);
      if (is_any_gone || (result_.was_interrupted && !has_begun)) break;
      if (hooks_.progress) hooks_.progress(result_);
    }
    return std::move(result_);
  }

 private:
  int64_t NextToCount() const {
    return options_.shard.CaseNumber(options_.cases_done + result_.cases);
  }

  // Drops the workers that are done. A scheduler ends all of a job's processes at once, so after a
  // signal it is no error that one is gone, and this says so.
  bool ReadFrom(std::list<WorkerProcess>& workers, const std::vector<pollfd>& files) {
    constexpr std::chrono::milliseconds kTimeForSignals(200);
    try {
      workers.remove_if([&, file = files.begin()](WorkerProcess& worker) mutable {
        return file++->revents != 0 &&
               !worker.Read([&](Message message) { Take(std::move(message)); });
      });
    } catch (const WorkerDied&) {
      std::this_thread::sleep_for(kTimeForSignals);
      if (interruption == 0) throw;
      return true;
    }
    return false;
  }

  void Take(Message&& message) {
    if (message.is_unsupported) throw UnsupportedError(message.error);
    if (!message.error.empty()) throw InputError(message.error);
    waiting_.try_emplace(message.tally.number, std::move(message));
    while (NextToCount() <= shared_->last_case) {
      auto next = waiting_.extract(NextToCount());
      if (next.empty()) break;
      Count(next.mapped().tally);
      if (const std::optional<Finding>& finding = next.mapped().finding) Keep(*finding);
    }
  }

  void Count(const Tally& tally) {
    ++result_.cases;
    ++result_.verdicts.at(static_cast<size_t>(tally.verdict));
    ++result_.kinds.at(tally.kind);
    if (tally.is_invalid) ++result_.invalid;
    for (const size_t place : tally.reached) ++result_.coverage.at(place).second;
    for (const size_t op : tally.ops) ++result_.ops.at(op).uses;
    for (const size_t op : tally.conclusive) ++result_.ops.at(op).conclusive;
    for (const auto& [op, verdict] : tally.doubts)
      ++result_.ops.at(op).doubts.at(static_cast<size_t>(verdict));
    if (Fails(tally.verdict) && !result_.first_failure) {
      result_.first_failure = tally.number;
      result_.first_failure_seconds = result_.first_failure_seconds.value_or(result_.seconds);
    }
    for (size_t rule = 0; rule < tally.caught.size(); ++rule) {
      std::optional<int64_t>& first = result_.first_catches.at(rule);
      if (tally.caught.at(rule) && !first) first = tally.number;
    }
  }

  void Keep(const Finding& finding) {
    const auto [place, is_first] =
        places_.try_emplace(finding.Signature(), result_.findings.size());
    Finding& kept =
        is_first ? result_.findings.emplace_back(finding) : result_.findings[place->second];
    const bool is_smaller = finding.IsSmallerThan(kept);
    kept.count += is_first ? 0 : 1;
    kept.size = std::max(kept.size, finding.size);
    if (is_smaller)
      std::tie(kept.cause, kept.row, kept.ops, kept.elements, kept.files, kept.shrunk_from) =
          std::tie(finding.cause, finding.row, finding.ops, finding.elements, finding.files,
                   finding.shrunk_from);
    if ((is_first || is_smaller) && hooks_.found) hooks_.found(kept, result_);
  }

  const CampaignOptions& options_;
  const CampaignHooks& hooks_;
  Descriptor shared_file_ = NewSharedFile();
  std::shared_ptr<SharedState> shared_ = Shared<SharedState>(shared_file_.number());
  Clock::time_point started_ = Clock::now();
  std::map<int64_t, Message> waiting_;    // For an earlier case to end, by number.
  std::map<std::string, size_t> places_;  // Among the findings, by signature.
  CampaignResult result_;
};

}  // namespace

std::string Progress(const CampaignResult& result) {
  if (result.was_interrupted)
    return "finishing the cases that are running; Ctrl-C again leaves at once";
  if (result.cases == 0) return "starting";
  return Format(
      "{} in {:.0f} s, {:.0f} a second, coverage {}/{}, {}", Count(result.cases, "case"),
      result.seconds, static_cast<double>(result.cases) / result.seconds,
      std::ranges::count_if(result.coverage, [](const auto& entry) { return entry.second > 0; }),
      result.coverage.size(), Count(result.findings.size(), "finding"));
}

CampaignResult RunCampaign(const CampaignOptions& options, const CampaignHooks& hooks) {
  return Campaign(options, hooks).Run();
}

}  // namespace difftest::harness
