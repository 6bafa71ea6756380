#include "harness/campaign/campaign.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <list>
#include <system_error>

#include "fuzz/op_table.h"
#include "harness/campaign/board.h"
#include "ir/error.h"

namespace difftest::harness {
namespace {

using Clock = std::chrono::steady_clock;

volatile std::sig_atomic_t interruptions = 0;

// While it lives, Ctrl-C and `kill` only ask the campaign to end. A second Ctrl-C ends it all.
class Interruptible {
 public:
  Interruptible() {
    interruptions = 0;
    struct sigaction action = {};
    action.sa_handler = [](int /*signal*/) { interruptions = 1; };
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

int Checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

// Its number is above those that a worker expects its files at, so handing it over spoils none.
class File {
 public:
  explicit File(int low)
      : number_(Checked(fcntl(low, F_DUPFD_CLOEXEC, kMessageFile + 1), "cannot open a file")) {
    close(low);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(number_); }

  int number() const { return number_; }

 private:
  int number_;
};

class WorkerProcess {
 public:
  WorkerProcess(std::vector<std::string> command, const File& board) {
    std::array<int, 2> ends{};
    Checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    messages_.emplace(ends[0]);
    const File theirs(ends[1]);
    std::vector<char*> words;
    for (std::string& word : command) words.push_back(word.data());
    words.push_back(nullptr);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, board.number(), kBoardFile);
    posix_spawn_file_actions_adddup2(&files, theirs.number(), kMessageFile);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO,
                                     STDOUT_FILENO);  // A stray print is no result.
    // In a group of its own, Ctrl-C does not reach it, and it can finish what it has found.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int error = posix_spawn(&id_, words[0], &files, &attributes, words.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0)
      throw std::system_error(error, std::generic_category(), "cannot start " + command[0]);
  }
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() {
    if (id_ == 0) return;
    kill(-id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }

  int file() const { return messages_ ? messages_->number() : -1; }

  // Hands over the messages that have come. False once the worker has ended.
  bool Read(const std::function<void(Message)>& handle) {
    std::array<char, 1 << 16> buffer;
    const ssize_t count = read(file(), buffer.data(), buffer.size());
    bytes_.append(buffer.data(), std::max<ssize_t>(count, 0));
    while (std::optional<Message> message = Receive(bytes_)) handle(std::move(*message));
    if (count != 0) return true;
    int status = 0;
    while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
    }
    id_ = 0;
    if (status != 0)
      throw std::runtime_error(WIFSIGNALED(status)
                                   ? Format("a worker was ended by signal {}", WTERMSIG(status))
                                   : Format("a worker exited with status {}", WEXITSTATUS(status)));
    return false;
  }

 private:
  std::optional<File> messages_;
  std::string bytes_;
  pid_t id_ = 0;
};

class Campaign {
 public:
  Campaign(const CampaignOptions& options, const CampaignHooks& hooks)
      : options_(options), hooks_(hooks) {
    Checked(ftruncate(board_file_.number(), sizeof(Board)), "cannot share memory");
    board_ = Shared<Board>(board_file_.number());
    new (board_.get()) Board();
    if (options.cases) board_->last_case = *options.cases - 1;
    board_->stops_at_first = options.stops_at_first;
    board_->tries_fixed_rules = options.tries_fixed_rules;
  }

  CampaignResult Run() {
    constexpr int kGlanceMilliseconds = 100;
    const Interruptible interruptible;
    std::list<WorkerProcess> workers;
    while (std::ssize(workers) < options_.workers)
      workers.emplace_back(options_.worker_command, board_file_);
    while (!workers.empty()) {
      std::vector<pollfd> files;
      for (const WorkerProcess& worker : workers) files.push_back({worker.file(), POLLIN, 0});
      poll(files.data(), files.size(), kGlanceMilliseconds);
      workers.remove_if([&, file = files.begin()](WorkerProcess& worker) mutable {
        return file++->revents != 0 &&
               !worker.Read([&](Message message) { Handle(std::move(message)); });
      });
      ReadBoard();
      board_->is_interrupted = result_.was_interrupted = interruptions != 0;
      // The time starts with the first case, so that a large model leaves some for its cases.
      if (board_->next_case == 0) cases_started_ = Clock::now();
      const bool is_late = options_.seconds && Clock::now() - cases_started_ >
                                                   std::chrono::duration<double>(*options_.seconds);
      if (result_.was_interrupted || is_late) LowerTo(board_->last_case, board_->next_case - 1);
      if (result_.was_interrupted && board_->next_case == 0) break;
      if (hooks_.progress) hooks_.progress(result_);
    }
    return std::move(result_);
  }

 private:
  void Handle(Message message) {
    if (message.is_unsupported) throw UnsupportedError(message.error);
    if (!message.finding) throw InputError(message.error);
    Finding& finding = *message.finding;
    const auto [place, is_first] =
        places_.try_emplace(finding.Signature(), result_.findings.size());
    Finding& kept =
        is_first ? result_.findings.emplace_back(finding) : result_.findings[place->second];
    const bool is_smaller = finding.IsSmallerThan(kept);
    kept.count += is_first ? 0 : 1;
    kept.first_case = std::min(kept.first_case, finding.first_case);
    if (is_smaller)
      std::tie(kept.cause, kept.row, kept.ops, kept.elements, kept.files) =
          std::tie(finding.cause, finding.row, finding.ops, finding.elements, finding.files);
    if ((is_first || is_smaller) && hooks_.found) hooks_.found(kept);
  }

  void ReadBoard() {
    const Board& board = *board_;
    result_.seconds = std::chrono::duration<double>(Clock::now() - started_).count();
    std::ranges::copy(board.verdicts, result_.verdicts.begin());
    std::ranges::copy(board.kinds, result_.kinds.begin());
    result_.cases = result_.kinds[0] + result_.kinds[1] + result_.kinds[2];
    result_.invalid = board.invalid;
    if (board.first_failure != Board::kNever && !result_.first_failure_seconds)
      result_.first_failure_seconds = result_.seconds;
    result_.coverage.clear();
    for (size_t i = 0; const std::string& name : CoverageNames())
      result_.coverage.emplace_back(name, board.coverage.at(i++));
    result_.ops.clear();
    for (size_t i = 0; const fuzz::OpRow& op : fuzz::AllOps()) {
      const Board::OpCounts& counts = board.ops.at(i++);
      if (counts.cases > 0)
        std::ranges::copy(counts.doubts,
                          result_.ops.emplace_back(op.name, counts.cases).doubts.begin());
    }
    const auto if_any = [](int64_t index) {
      return index == Board::kNever ? std::nullopt : std::optional(index);
    };
    result_.first_failure = if_any(board.first_failure);
    std::ranges::transform(board.first_catches, result_.first_catches.begin(), if_any);
  }

  const CampaignOptions& options_;
  const CampaignHooks& hooks_;
  File board_file_{Checked(memfd_create("difftest board", MFD_CLOEXEC), "cannot share memory")};
  std::shared_ptr<Board> board_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point cases_started_ = started_;
  std::map<std::string, size_t> places_;  // Among the findings, by signature.
  CampaignResult result_;
};

}  // namespace

Verdict CampaignResult::verdict() const {
  if (count(Verdict::kCrash) > 0) return Verdict::kCrash;
  if (count(Verdict::kDiverge) > 0) return Verdict::kDiverge;
  if (count(Verdict::kAgree) + count(Verdict::kReferenceWrong) > 0) return Verdict::kAgree;
  return count(Verdict::kUnsupported) > 0 ? Verdict::kUnsupported : Verdict::kInconclusive;
}

CampaignResult RunCampaign(const CampaignOptions& options, const CampaignHooks& hooks) {
  return Campaign(options, hooks).Run();
}

}  // namespace difftest::harness
