#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "harness/base/json.h"
#include "harness/engines/onnx/onnx_subject.h"
#include "ir/case/case.h"
#include "reference/profile.h"

// The messages between the harness and a child engine. docs/reference/protocol.md describes them,
// and other people's programs depend on them: add, but never rename or remove.
namespace difftest::harness::protocol {

inline constexpr int kVersion = 1;

// What a child says of itself.
struct Handshake {
  std::string version = {};
  std::optional<std::set<std::string, std::less<>>> ops = {};
  std::optional<std::set<DType>> dtypes = {};
  bool takes_mlir = true;
  bool takes_mil = true;
  bool takes_onnx = false;  // And neither of those.
  bool takes_writes = false;
  bool takes_single_ops = false;
  bool keeps_weights = false;
  int batch_size = 1;
  double timeout = 0;
  reference::Profile profile = {};
};

std::string Greeting();

// The JSON object with that key at the end of a line, or null. A print that lacks its line break
// may come before it.
Json MessageIn(std::string_view line, const char* key);

// Throws InputError.
Handshake ReadHandshake(const Json& reply);

// The reply to that request, or null for a line that is none. Throws if it is a botched one.
Json ReplyIn(std::string_view line, int64_t id);

// Makes a real model's weights arguments. As text they would take longer to parse than to run.
void PassLargeWeights(Case& c);

// By the address of its elements: the name of a file that holds a weight alone, and is written
// once.
using KeptFiles = std::map<const void*, std::string>;

// These write their files in `folder`, and give the request but for its id and its reply.
Json Request(const Case& c, const Refs& results, const std::filesystem::path& folder,
             const KeptFiles& kept = {});
Json Request(const OnnxModel& model, int threads, const std::filesystem::path& folder);

}  // namespace difftest::harness::protocol
