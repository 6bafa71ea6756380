#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <system_error>

#include "fuzz/op_table.h"
#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/engines/exec/child.h"
#include "harness/engines/exec/protocol.h"
#include "harness/engines/flat_subject.h"
#include "harness/engines/live.h"
#include "ir/case/program.h"
#include "ir/files/tensor_file.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

constexpr double kUsualStartSeconds = 60;
constexpr double kLeastStartSeconds = 5;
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

// A command with its child, which is started again after it has failed.
class Connection {
 public:
  // The child that answers here is not kept, since this process may yet fork.
  Connection(const std::string& name, std::string command, double start_seconds)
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

  const protocol::Handshake& handshake() const { return handshake_; }

  // Sends the program and gives the reply. The child's results take so many bytes.
  Json Ask(const Case& c, const Refs& results, int64_t bytes) {
    const double seconds = SecondsAllowed() > 0 ? SecondsAllowed() : kUnsupervisedSeconds;
    // The time is kept here, where what the child last printed is known.
    const Running patient(Side::kSubject, 2 + (start_seconds_ + kSlackSeconds) / seconds);
    try {
      if (!child_ || !child_->is_ours()) Start();
      const std::string request = WriteRequest(c, results);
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

  fs::path reply_path() const { return child_->folder() / "reply.safetensors"; }

 private:
  Json Start() {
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
  std::string WriteRequest(const Case& c, const Refs& results) {
    try {
      fs::remove(reply_path());
      Json request =
          protocol::Request(c, results, child_->folder() / "tensors.safetensors", reply_path());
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

  std::string command_;
  double start_seconds_;
  protocol::Handshake handshake_;
  std::unique_ptr<Child> child_;
  int64_t requests_ = 0;
};

class ExecSubject : public FlatSubject {
 public:
  ExecSubject(std::string name, Connection& connection, const SubjectSettings& settings)
      : FlatSubject(settings), name_(std::move(name)), connection_(&connection) {}

  std::string name() const override { return name_; }
  std::string version() const override { return says().version; }
  double least_timeout() const override { return says().timeout; }
  reference::Profile profile() const override { return says().profile; }

  bool Supports(std::string_view op_name) const override {
    const bool is_done_here =
        WritesInPlace(op_name) || fuzz::RoleOf(op_name) == fuzz::Role::kScalar;
    const auto& ops = says().ops;
    return !is_done_here && (op_name.starts_with("mil.") ? says().takes_mil : says().takes_mlir) &&
           (!ops || ops->contains(op_name));
  }

  bool Has(DType dtype) const override {
    const auto& dtypes = says().dtypes;
    return dtypes ? dtypes->contains(dtype) : !IsFloat8(dtype);
  }

  bool takes_single_ops() const override { return says().takes_single_ops; }

 protected:
  Loaded Load(const Case& c, const Refs& results,
              const std::set<std::string>& /*without_passes*/) override {
    return [this, &c, results] { return Exchange(c, results); };
  }

 private:
  const protocol::Handshake& says() const { return connection_->handshake(); }

  Values Exchange(Case c, const Refs& results) {
    c.settings = settings();
    protocol::PassLargeWeights(c);
    int64_t bytes = 0;
    for (const Ref ref : results) bytes += ElementCount(c[ref].shape) * SizeOf(c[ref].dtype);
    const Json reply = connection_->Ask(c, results, bytes);
    try {
      return ValuesAfter(reply, c);
    } catch (const UnsupportedError&) {
      throw;
    } catch (const std::exception& error) {
      RequireRoom(connection_->reply_path(), bytes, error.what());
      throw;
    }
  }

  Values ValuesAfter(const Json& reply, const Case& c) {
    if (const Json error = reply.value("error", Json()); !error.is_null())
      throw std::runtime_error(Format("it failed: {}", Text(error)));
    if (const Json reason = reply.value("unsupported", Json());
        !reason.is_null() && reason != false) {
      const std::string text = reason.is_string() ? Text(reason) : "the subject declines it";
      const Json step = reply.value("op", Json(c.steps.size() == 1 ? 0 : -1));
      if (step.is_number_integer() && step >= 0 && step < c.steps.size())
        throw UnsupportedStep(text, step.get<size_t>());
      throw UnsupportedError(text);
    }
    return ValuesIn(connection_->reply_path(), c);
  }

  Values ValuesIn(const fs::path& path, const Case& c) {
    NamedTensors tensors;
    try {
      tensors = ReadTensorFile(path).tensors;
    } catch (const InputError& error) {
      // The folder's name differs from run to run.
      const std::string_view cause = error.what();
      throw std::runtime_error(Format("its reply's file cannot be read{}",
                                      cause.substr(std::min(path.string().size(), cause.size()))));
    }
    Values values;
    const std::vector<std::string> names = NamesOf(c);
    for (size_t i = 0; i < names.size(); ++i) {
      const auto found = tensors.extract(names[i]);
      // A copy, since the file is mapped, and the child may write to it again.
      if (found && !c.variables[i].is_leaf()) values[i] = found.mapped().Clone();
    }

    if (values.empty()) {
      throw std::runtime_error(
          Format("its reply's file has none of the program's results{}",
                 tensors.empty() ? "" : ", but has " + tensors.begin()->first));
    }
    if (!tensors.empty())
      Warn(Format("the subject gave a value called {}, which the program does not have",
                  tensors.begin()->first));
    return values;
  }

  std::string name_;
  Connection* connection_;
};

}  // namespace

std::unique_ptr<Subject> MakeExecSubject(const std::string& name, const std::string& command,
                                         const SubjectSettings& settings,
                                         std::optional<double> timeout) {
  static std::map<std::string, Connection> connections;
  const double start_seconds = std::max(timeout.value_or(kUsualStartSeconds), kLeastStartSeconds);
  Connection& connection =
      connections.try_emplace(command, name, command, start_seconds).first->second;
  return std::make_unique<ExecSubject>(name, connection, settings);
}

}  // namespace difftest::harness
