#include "harness/engines/exec/connection.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <system_error>

#include "harness/base/supervisor.h"
#include "harness/engines/flat_subject.h"
#include "ir/files/tensor_file.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

constexpr double kUnsupervisedSeconds = 600;
constexpr double kSlackSeconds = 60;  // For writing a request.

// Trying it is the one test in which quotas, `ulimit -f` and a lack of inodes all show.
std::error_code Reserve(const fs::path& path, int64_t bytes) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return {errno, std::generic_category()};
  const int error = posix_fallocate(file, 0, bytes);
  close(file);
  unlink(path.c_str());
  return {error == EOPNOTSUPP ? 0 : error, std::generic_category()};
}

// A child that has failed for `cause` is not to blame if our folder could not take its reply of
// about so many bytes. Then this throws HarnessFailure. It removes what there is of the reply.
void RequireRoom(const fs::path& reply, int64_t bytes, std::string_view cause) {
  constexpr int64_t kHeaderBytes = 1 << 14;
  constexpr uintmax_t kAmpleBytes = 1 << 30;
  std::error_code ignored;
  fs::remove_all(reply, ignored);
  std::error_code refusal = Reserve(reply, bytes + kHeaderBytes);
  // Other workers share the disk, and may have made room since.
  const std::error_code full(ENOSPC, std::generic_category());
  if (cause.find(full.message()) != std::string_view::npos &&
      fs::space(reply.parent_path(), ignored).available < kAmpleBytes)
    refusal = full;
  if (!refusal) return;
  throw HarnessFailure{
      Format("the temporary folder {} cannot take the subject's reply: {}; TMPDIR names another",
             reply.parent_path().string(), refusal.message())};
}

void ThrowIfRefusal(const Json& reply, size_t steps) {
  if (const Json error = reply.value("error", Json()); !error.is_null())
    throw std::runtime_error(Format("it failed: {}", Text(error)));
  const Json reason = reply.value("unsupported", Json());
  if (reason.is_null() || reason == false) return;
  const std::string text = reason.is_string() ? Text(reason) : "the subject declines it";
  const Json step = reply.value("op", Json(steps == 1 ? 0 : -1));
  if (step.is_number_integer() && step >= 0 && step < steps)
    throw UnsupportedStep(text, step.get<size_t>());
  throw UnsupportedError(text);
}

NamedTensors TensorsOfReply(const fs::path& path) {
  try {
    NamedTensors tensors = ReadTensorFile(path).tensors;
    // Copies, since the file is mapped, and the child may write to it again.
    for (auto& [name, x] : tensors) x = x.Clone();
    return tensors;
  } catch (const InputError& error) {
    // The folder's name differs from run to run.
    const std::string_view cause = error.what();
    throw std::runtime_error(Format("its reply's file cannot be read{}",
                                    cause.substr(std::min(path.string().size(), cause.size()))));
  }
}

}  // namespace

// The child that answers here is not kept, since this process may yet fork.
Connection::Connection(const std::string& name, std::string command, double start_seconds)
    : command_(std::move(command)), start_seconds_(start_seconds) {
  try {
    handshake_ = protocol::ReadHandshake(Start());
  } catch (const InputError& error) {
    throw InputError(name, Format("its handshake is wrong: {}", error.what()));
  } catch (const std::runtime_error& error) {
    throw InputError(name, Format("started in {}, it gave no handshake: {}",
                                  fs::current_path().string(), error.what()));
  }
  child_.reset();
}

NamedTensors Connection::Exchange(const Writer& write, int64_t bytes, size_t steps) {
  const Json reply = Ask(write, bytes);
  try {
    ThrowIfRefusal(reply, steps);
    return TensorsOfReply(reply_path());
  } catch (const UnsupportedError&) {
    throw;
  } catch (const std::exception& error) {
    RequireRoom(reply_path(), bytes, error.what());
    throw;
  }
}

void Connection::Tell(const Writer& write) { Ask(write, 0); }

Json Connection::Ask(const Writer& write, int64_t bytes) {
  const double seconds = SecondsAllowed() > 0 ? SecondsAllowed() : kUnsupervisedSeconds;
  // The time is kept here, where what the child last printed is known.
  const Running patient(Side::kSubject, 2 + (start_seconds_ + kSlackSeconds) / seconds);
  try {
    if (!child_ || !child_->is_ours()) Start();
    const std::string request = WriteRequest(write);
    Json reply;
    child_->Ask(request, seconds, [&](std::string_view line) {
      return !(reply = protocol::ReplyIn(line, requests_)).is_null();
    });
    return reply;
  } catch (const std::exception& error) {
    const fs::path reply = reply_path();
    const std::unique_ptr<Child> failed = std::move(child_);  // Its folder goes with it.
    RequireRoom(reply, bytes, error.what());
    throw;
  } catch (const HarnessFailure&) {
    child_.reset();
    throw;
  }
}

Json Connection::Start() {
  try {
    child_ = std::make_unique<Child>(command_);
  } catch (const std::exception& error) {
    throw HarnessFailure{Format("cannot start the subject: {}", error.what())};
  }
  Json reply;
  child_->Ask(protocol::Greeting(), start_seconds_, [&](std::string_view line) {
    return !(reply = protocol::MessageIn(line, "protocol")).is_null();
  });
  return reply;
}

// The child has no part in this, so nothing that fails here is its crash.
std::string Connection::WriteRequest(const Writer& write) {
  try {
    fs::remove(reply_path());
    Json request = write(child_->folder());
    request["reply"] = reply_path().string();
    request["id"] = ++requests_;
    return Compact(request);
  } catch (const UnsupportedError&) {
    throw;
  } catch (const std::exception& error) {
    throw HarnessFailure{
        Format("cannot hand the subject its request: {}; TMPDIR names another temporary folder",
               error.what())};
  }
}

}  // namespace difftest::harness
