#include "harness/base/supervisor.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <thread>
#include <utility>

#include "harness/base/process.h"
#include "ir/error.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// What a child tells its supervisor.
struct Pulse {
  std::atomic<Side> side = Side::kHarness;
  std::atomic<double> share = 1;
  std::atomic<uint64_t> beats = 0;
  std::atomic<bool> has_returned = false;
  double seconds = 0;
};

Pulse* own_pulse = nullptr;  // Null unless this process is supervised.

void Enter(Side side, double share) {
  own_pulse->side = side;
  own_pulse->share = share;
  ++own_pulse->beats;
}

// With that of its own children, where a subject may run.
size_t ResidentMegabytes(pid_t child) {
  size_t mapped = 0;
  size_t resident = 0;
  std::ifstream(Format("/proc/{}/statm", child)) >> mapped >> resident;
  size_t megabytes = resident * sysconf(_SC_PAGESIZE) >> 20;
  std::ifstream children(Format("/proc/{0}/task/{0}/children", child));
  for (pid_t id = 0; children >> id;) megabytes += ResidentMegabytes(id);
  return megabytes;
}

Death DeathOf(Side side, bool is_over_limit, std::string_view cause) {
  Death death = {side, is_over_limit};
  cause.copy(death.cause.data(), death.cause.size() - 1);
  return death;
}

}  // namespace

Running::Running(Side side, double share) {
  if (own_pulse == nullptr) return;
  outer_side_ = own_pulse->side;
  outer_share_ = own_pulse->share;
  Enter(side, share * outer_share_);
}

Running::~Running() {
  if (own_pulse != nullptr) Enter(outer_side_, outer_share_);
}

double SecondsAllowed() { return own_pulse == nullptr ? 0 : own_pulse->seconds * own_pulse->share; }

void* MapShared(size_t bytes, int file) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  if (memory == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "cannot share memory");
  return memory;
}

std::variant<int, Death> Supervise(const std::function<int()>& work, Limits limits) {
  constexpr std::chrono::milliseconds kGlance(10);
  const std::shared_ptr<Pulse> pulse = Shared<Pulse>();
  pulse->seconds = limits.seconds;
  const Process child([&] {
    const rlimit no_core_dumps = {};
    setrlimit(RLIMIT_CORE, &no_core_dumps);
    own_pulse = pulse.get();
    const int status = work();
    pulse->has_returned = true;
    return status;
  });

  uint64_t beats = 0;
  // Counted in glances, so that a machine that was suspended does not look like a hang.
  for (std::chrono::duration<double> still{}; !child.Poll(); std::this_thread::sleep_for(kGlance)) {
    const uint64_t before = std::exchange(beats, pulse->beats);
    still = before == beats ? still + kGlance : kGlance;
    const Side side = pulse->side;
    std::string excess;
    if (limits.seconds > 0 && side != Side::kHarness &&
        still.count() > limits.seconds * pulse->share)
      excess = Format("it ran for more than {} s", limits.seconds);
    if (limits.megabytes > 0 && ResidentMegabytes(child.id()) > limits.megabytes)
      excess = Format("it took more than {} MB", limits.megabytes);
    if (!excess.empty()) return DeathOf(side, true, excess);
  }
  const int status = child.Wait();
  if (WIFEXITED(status) && pulse->has_returned) return WEXITSTATUS(status);
  Death death = DeathOf(pulse->side, false, DescribeExit(status));
  death.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return death;
}

std::variant<std::string, Death> SuperviseForResult(const std::function<std::string()>& work,
                                                    Limits limits) {
  enum Status : uint8_t { kDone, kBadInput, kUnsupported, kLost };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      fdopen(memfd_create("difftest result", MFD_CLOEXEC), "w+"), std::fclose);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot share memory");
  const auto say = [&](std::string_view bytes, Status status) {
    const bool is_written = std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size();
    return is_written && std::fflush(file.get()) == 0 ? status : kLost;
  };
  const std::variant<int, Death> end = Supervise(
      [&] {
        try {
          return say(work(), kDone);
        } catch (const UnsupportedError& error) {
          return say(error.what(), kUnsupported);
        } catch (const HarnessFailure& failure) {
          return say(failure.cause, kBadInput);
        } catch (const std::bad_alloc&) {
          return say("out of memory", kBadInput);
        } catch (const std::exception& error) {
          return say(error.what(), kBadInput);
        }
      },
      limits);
  if (const auto* death = std::get_if<Death>(&end)) return *death;

  const int number = fileno(file.get());
  std::string bytes(lseek(number, 0, SEEK_END), '\0');
  const int status = std::get<int>(end);
  if (pread(number, bytes.data(), bytes.size(), 0) != std::ssize(bytes) || status > kUnsupported)
    throw InputError("a child process could not hand over its result");
  if (status == kUnsupported) throw UnsupportedError(bytes);
  if (status == kBadInput) throw InputError(bytes);
  return bytes;
}

void ThrowIfShortage(const std::exception& error) {
  const auto* refusal = dynamic_cast<const std::system_error*>(&error);
  if (refusal == nullptr) return;
  using enum std::errc;
  for (const std::errc shortage : {resource_unavailable_try_again, too_many_files_open,
                                   too_many_files_open_in_system, no_space_on_device}) {
    if (refusal->code() == shortage)
      throw HarnessFailure{
          Format("the machine is out of threads, files or room: {}", refusal->what())};
  }
}

}  // namespace difftest::harness
