#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// Every child process is started here. Calls throw std::system_error.
namespace difftest::harness {

// An open file, which no child inherits unless it is handed over.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes over what a call such as open() gave.
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() { Close(); }

  // -1 once it is closed.
  int number() const { return number_; }
  void Close();
  // What has come, with one read; nothing at the end of the file.
  std::optional<std::string> Read() const;

 private:
  int number_ = -1;
};

struct Pipe {
  static Pipe Open();

  Descriptor reader;
  Descriptor writer;
};

// A child, which is killed when this goes.
class Process {
 public:
  // Runs a program in a process group of its own, so Ctrl-C does not reach it, and all that it
  // starts is killed with it. `files` maps its descriptors, which are below 10, to ours.
  Process(const std::vector<std::string>& command, const std::map<int, int>& files);
  // Runs `work` in a copy of this process, which exits with what that gives and never outlives its
  // parent. That must never have had a second thread: a child of LibTorch's thread pool can hang.
  explicit Process(const std::function<int()>& work);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // No other process gets it while this lives.
  pid_t id() const { return id_; }
  // False in a copy of the process that started it.
  bool is_ours() const;
  // Its status as waitpid() has it, if it has ended.
  std::optional<int> Poll() const;
  int Wait() const;

 private:
  pid_t parent_;
  pid_t id_ = 0;
  bool has_group_ = false;
};

// "it exited with status 3".
std::string DescribeExit(int status);

// What a program prints; nothing if it fails.
std::optional<std::string> OutputOf(const std::vector<std::string>& command);

}  // namespace difftest::harness
