#include "harness/campaign/message.h"

#include <unistd.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <system_error>

namespace difftest::harness {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, subject, side, op, kind, dtype, attributes, cause, row,
                                   ops, elements, files, shrunk_from, first_case, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, number, verdict, kind, is_invalid, reached, ops,
                                   conclusive, doubts, caught)

// A message is its length and then CBOR, whose strings may hold any bytes.
std::string Encode(const Message& message) {
  nlohmann::json json = {{"tally", message.tally},
                         {"error", message.error},
                         {"is_unsupported", message.is_unsupported}};
  if (message.finding) json["finding"] = *message.finding;
  std::string bytes(sizeof(size_t), '\0');
  nlohmann::json::to_cbor(json, bytes);
  const size_t length = bytes.size() - sizeof(size_t);
  std::memcpy(bytes.data(), &length, sizeof(length));
  return bytes;
}

void Send(int file, const Message& message) {
  const std::string bytes = Encode(message);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t written = write(file, rest.data(), rest.size());
    if (written < 0 && errno != EINTR)
      throw std::system_error(errno, std::generic_category(), "cannot reach the campaign");
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

std::optional<Message> Receive(std::string& bytes) {
  size_t length = 0;
  if (bytes.size() < sizeof(length)) return std::nullopt;
  std::memcpy(&length, bytes.data(), sizeof(length));
  if (bytes.size() - sizeof(length) < length) return std::nullopt;
  const auto json = nlohmann::json::from_cbor(bytes.substr(sizeof(length), length));
  bytes.erase(0, sizeof(length) + length);
  Message message = {.tally = json.at("tally"),
                     .error = json.at("error"),
                     .is_unsupported = json.at("is_unsupported")};
  if (json.contains("finding")) message.finding = json.at("finding").get<Finding>();
  return message;
}

}  // namespace difftest::harness
