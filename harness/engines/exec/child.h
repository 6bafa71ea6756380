#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "harness/base/process.h"

namespace difftest::harness {

// A shell command that is spoken to in lines. It and all that it starts end with this process,
// however that ends, and its folder goes too.
class Child {
 public:
  explicit Child(const std::string& command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  const std::filesystem::path& folder() const { return folder_; }
  // False in a fork of the process that started it.
  bool is_ours() const { return shell_.is_ours(); }

  // Sends a line, and shows `is_reply` those that come until it takes one. The others, and the
  // child's standard error, go to ours. Throws Timeout, and std::runtime_error if the child ends.
  void Ask(std::string_view request, double seconds,
           const std::function<bool(std::string_view)>& is_reply);

 private:
  struct Output {
    Pipe pipe = Pipe::Open();
    std::string unread;
  };

  // Whether `is_reply` took a line.
  bool Drain(Output& output, const std::function<bool(std::string_view)>& is_reply);
  void Echo(std::string_view line);
  [[noreturn]] void ReportEnd();
  std::string LastWords() const;

  std::filesystem::path folder_;
  Pipe input_ = Pipe::Open();
  Output output_;
  Output errors_;
  Pipe lifeline_ = Pipe::Open();
  Process shell_;
  Process keeper_;
  bool is_idle_ = true;
  std::string last_line_;
};

}  // namespace difftest::harness
