#pragma once

// An Engine's side of the protocol in docs/reference/protocol.md.

#include <algorithm>
#include <array>
#include <fstream>
#include <iostream>

#include "difftest/engine.h"

namespace difftest::plugin {
namespace detail {

// safetensors spells the dtypes in capitals.
inline std::string InCase(std::string text, int (*convert)(int)) {
  std::ranges::transform(text, text.begin(), [=](char c) { return static_cast<char>(convert(c)); });
  return text;
}

inline Tensors ReadTensors(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  std::streamsize length = 0;
  file.read(reinterpret_cast<char*>(&length), sizeof(length));
  std::string text(length, ' ');
  file.read(text.data(), length);
  const std::streamoff start = file.tellg();
  const auto header = nlohmann::json::parse(text);
  Tensors tensors;
  for (const auto& [name, entry] : header.items()) {
    const std::array<std::streamoff, 2> span = entry.at("data_offsets");
    Tensor& x = tensors[name] = {InCase(entry.at("dtype"), ::tolower), entry.at("shape"),
                                 std::vector<char>(span[1] - span[0])};
    file.seekg(start + span[0]).read(x.bytes.data(), std::ssize(x.bytes));
  }
  return tensors;
}

inline void WriteTensors(const std::string& path, const Tensors& tensors) {
  auto header = nlohmann::json::object();
  for (size_t offset = 0; const auto& [name, x] : tensors) {
    header[name] = {{"dtype", InCase(x.dtype, ::toupper)},
                    {"shape", x.shape},
                    {"data_offsets", {offset, offset + x.bytes.size()}}};
    offset += x.bytes.size();
  }
  const std::string text = header.dump();
  const uint64_t length = text.size();
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(&length), sizeof(length)) << text;
  for (const auto& [name, x] : tensors) file.write(x.bytes.data(), std::ssize(x.bytes));
}

inline nlohmann::json Answer(Engine& engine, const nlohmann::json& request) {
  try {
    Program program = {{}, request.at("outputs"), ReadTensors(request.at("tensors")), {}};
    program.request = request;
    for (const nlohmann::json& op : request.at("ops")) {
      program.ops.push_back({op.at("op"), {}, op.at("results")});
      program.ops.back().arguments = op.at("arguments");
    }
    WriteTensors(request.at("reply"), engine.Run(program));
    return nlohmann::json::object();
  } catch (const Unsupported& error) {
    return {{"unsupported", error.what()}};
  } catch (const std::exception& error) {
    return {{"error", error.what()}};
  }
}

inline void Say(const nlohmann::json& message) {
  std::cout << "\n" + message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n"
            << std::flush;
}

}  // namespace detail

// Answers on standard output until standard input ends.
inline void Serve(Engine& engine) {
  std::string line;
  std::getline(std::cin, line);
  const Abilities abilities = engine.Describe();
  nlohmann::json handshake = {{"protocol", 1},
                              {"version", abilities.version},
                              {"single_ops", abilities.single_ops},
                              {"profile", abilities.profile}};
  if (!abilities.ops.empty()) handshake["ops"] = abilities.ops;
  if (!abilities.dtypes.empty()) handshake["dtypes"] = abilities.dtypes;
  detail::Say(handshake);
  while (std::getline(std::cin, line)) {
    const auto request = nlohmann::json::parse(line);
    nlohmann::json reply = detail::Answer(engine, request);
    reply["id"] = request.at("id");
    detail::Say(reply);
  }
}

}  // namespace difftest::plugin
