#include "harness/runs/campaign/message.h"

#include <unistd.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <system_error>

namespace difftest::harness {

void ListFields(Fields& fields, Message& message) {
  fields("tally", message.tally);
  fields("finding", message.finding);
  fields("error", message.error);
  fields("is_unsupported", message.is_unsupported);
  if (!message.finding) return;
  fields("files", message.finding->files);
  fields("shrunk_from", message.finding->shrunk_from);
  fields("size", message.finding->size);
}

// A message is its length and then CBOR, whose strings may hold any bytes.
std::string Encode(const Message& message) {
  std::string bytes(sizeof(size_t), '\0');
  Json::to_cbor(ToJson(message), bytes);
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
  const Json json = Json::from_cbor(bytes.substr(sizeof(length), length));
  bytes.erase(0, sizeof(length) + length);
  return FromJson<Message>(json);
}

}  // namespace difftest::harness
