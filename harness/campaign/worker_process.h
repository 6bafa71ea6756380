#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "harness/campaign/message.h"

// The campaign's side of a worker. Calls throw std::system_error.
namespace difftest::harness {

// Its number is above those that a worker expects its files at, so handing it over spoils none.
class WorkerFile {
 public:
  // Takes over an open file.
  explicit WorkerFile(int low);
  WorkerFile(const WorkerFile&) = delete;
  WorkerFile& operator=(const WorkerFile&) = delete;
  ~WorkerFile();

  int number() const { return number_; }

 private:
  int number_;
};

class WorkerDied : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A file in memory of the size of a Board.
int NewBoardFile();

class WorkerProcess {
 public:
  WorkerProcess(std::vector<std::string> command, const WorkerFile& board);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  int file() const { return messages_ ? messages_->number() : -1; }

  // Hands over the messages that have come. False once the worker is done. Throws WorkerDied.
  bool Read(const std::function<void(Message)>& handle);

 private:
  std::optional<WorkerFile> messages_;
  std::string bytes_;
  pid_t id_ = 0;
};

}  // namespace difftest::harness
