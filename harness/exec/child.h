#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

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
  bool is_ours() const;

  // Sends a line, and shows `is_reply` those that come until it takes one. The others, and the
  // child's standard error, go to ours. Throws Timeout, and std::runtime_error if the child ends.
  void Ask(std::string_view request, double seconds,
           const std::function<bool(std::string_view)>& is_reply);

 private:
  struct Pipe {
    Pipe();
    Pipe(const Pipe&) = delete;
    Pipe& operator=(const Pipe&) = delete;
    ~Pipe();
    void Close(size_t end);

    std::array<int, 2> ends = {-1, -1};
    std::string unread;
  };

  // Whether `is_reply` took a line.
  bool Drain(Pipe& pipe, const std::function<bool(std::string_view)>& is_reply);
  void Echo(std::string_view line);
  bool HasEnded() const;
  [[noreturn]] void ReportEnd();
  std::string LastWords() const;

  std::filesystem::path folder_;
  pid_t owner_;
  Pipe input_;
  Pipe output_;
  Pipe errors_;
  Pipe lifeline_;
  pid_t id_ = 0;
  pid_t keeper_ = 0;
  bool is_idle_ = true;
  std::string last_line_;
};

}  // namespace difftest::harness
