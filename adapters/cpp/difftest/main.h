#pragma once

// difftest's whole command line, with an Engine as its subject.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "difftest/serve.h"

namespace difftest::plugin {
namespace detail {

inline const char* Variable(const char* name) {
  return std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
}

// $DIFFTEST; or the one that the CMake package came with; or the one on the PATH.
inline std::string Harness() {
  if (const char* path = Variable("DIFFTEST")) return path;
#ifdef DIFFTEST_PROGRAM
  return DIFFTEST_PROGRAM;
#else
  return "difftest";
#endif
}

inline std::string ShellWord(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("/._-=:", c) != nullptr;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

// It is part of the subject's name, so it is relative where that can be: the same in any checkout.
inline std::string OwnPath() {
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe");
  const std::string relative = std::filesystem::proximate(path);
  return ShellWord(relative.starts_with("..") ? path.string() : "./" + relative);
}

}  // namespace detail

// For main() to return. `PROGRAM serve` speaks the protocol, and all else is `difftest` with that
// as its subject.
inline int Main(int argc, char** argv, Engine& engine) try {
  std::vector<std::string> words(argv, argv + argc);
  const std::string command = argc > 1 ? words[1] : "";
  if (command == "serve") {
    Serve(engine);
    return 0;
  }
  const auto is_subject = [](const std::string& word) { return word.starts_with("--subject"); };
  // A finding that is reduced by its id has its subject already.
  const bool reduces_file = command == "reduce" && argc > 2 && std::filesystem::exists(words[2]);
  const bool takes_subject = command == "run" || command == "fuzz" || command == "gate" ||
                             command == "replay" || reduces_file;
  if (takes_subject && std::ranges::none_of(words, is_subject))
    words.insert(words.begin() + 2, {"--subject", "exec:" + detail::OwnPath() + " serve"});
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  execvp(detail::Harness().c_str(), pointers.data());
  std::perror(
      ("error: set DIFFTEST to difftest's path; cannot start " + detail::Harness()).c_str());
  return 2;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 2;
}

}  // namespace difftest::plugin
