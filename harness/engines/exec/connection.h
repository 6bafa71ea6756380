#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "harness/engines/exec/child.h"
#include "harness/engines/exec/protocol.h"

namespace difftest::harness {

// A command with its child, which is started again after it has failed.
class Connection {
 public:
  // Writes the files of a request in that folder, and gives the request but for its id and reply.
  using Writer = std::function<Json(const std::filesystem::path& folder)>;

  // Throws InputError if the child fails its handshake.
  Connection(const std::string& name, std::string command, double start_seconds);

  const protocol::Handshake& handshake() const { return handshake_; }

  // Gives the tensors of the reply, which take about so many bytes. Throws UnsupportedStep if the
  // child declines one of the request's `steps`, and otherwise as Subject::Run() does.
  NamedTensors Exchange(const Writer& write, int64_t bytes, size_t steps);
  // The same for a request that gives no tensors, and whose reply says nothing.
  void Tell(const Writer& write);

 private:
  Json Start();
  Json Ask(const Writer& write, int64_t bytes);
  std::string WriteRequest(const Writer& write);
  std::filesystem::path reply_path() const { return child_->folder() / "reply.safetensors"; }

  std::string command_;
  double start_seconds_;
  protocol::Handshake handshake_;
  std::unique_ptr<Child> child_;
  int64_t requests_ = 0;
};

}  // namespace difftest::harness
