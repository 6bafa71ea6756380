#pragma once

#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

#include "ggml.h"

// The adapter's side of its talk with difftest: one line of JSON each way.
namespace difftest::llama {

using Json = nlohmann::json;

// A token's text or a tensor's name need not be UTF-8.
inline std::string TextOf(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline void Send(Json reply) {
  reply["id"] = 0;
  std::cout << TextOf(reply) << '\n' << std::flush;
}

inline Json Receive() {
  std::string line;
  if (!std::getline(std::cin, line)) std::_Exit(EXIT_SUCCESS);
  return Json::parse(line);
}

// What llama.cpp has logged as an error since the last request.
inline std::string& LoggedErrors() {
  static std::string text;
  return text;
}

inline void Log(ggml_log_level level, const char* text, void* /*data*/) {
  if (level == GGML_LOG_LEVEL_ERROR) LoggedErrors() += text;
}

// The first error is the cause, and the others only pass it on.
[[noreturn]] inline void Fail(const std::string& what) {
  const std::string cause = LoggedErrors().substr(0, LoggedErrors().find('\n'));
  throw std::runtime_error(cause.empty() ? what : what + ": " + cause);
}

}  // namespace difftest::llama
