#pragma once

// Plugs a C++ engine into difftest. It needs only this folder and nlohmann/json, and links nothing:
// difftest and LibTorch stay in a process of their own, which also survives the engine's crashes.
// docs/how-to/your-engine.md is the guide. This interface is stable.

#include <cstdint>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace difftest::plugin {

// Dense and row-major.
struct Tensor {
  std::string dtype;  // "f32", "bf16", "i8", "bool" and so on.
  std::vector<int64_t> shape;
  std::vector<char> bytes;

  template <typename T>
  static Tensor Of(std::string dtype, std::vector<int64_t> shape, const std::vector<T>& elements) {
    const auto* first = reinterpret_cast<const char*>(elements.data());
    return {std::move(dtype), std::move(shape), {first, first + elements.size() * sizeof(T)}};
  }

  template <typename T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

using Tensors = std::map<std::string, Tensor>;

struct Op {
  std::string name;          // Such as "aten.softmax.int".
  nlohmann::json arguments;  // By name. A tensor is {"tensor": NAME}.
  std::vector<std::string> results;

  // The name of the tensor that is that argument.
  std::string Operand(const std::string& argument) const {
    return arguments.at(argument).at("tensor");
  }
};

// A straight line of ops, none of which writes in place.
struct Program {
  std::vector<Op> ops;
  std::vector<std::string> outputs;
  Tensors tensors;  // Its inputs and its weights.
  nlohmann::json
      request;  // All of it, as docs/reference/protocol.md has it: "text", "types", "threads".
};

// What an engine says of itself. An empty list means all.
struct Abilities {
  std::string version = {};
  std::vector<std::string> ops = {};
  std::vector<std::string> dtypes = {};
  bool single_ops = false;   // Each program is then one op.
  std::string profile = {};  // As --profile takes it.
};

// Thrown for a program that the engine does not take. Any other exception is a crash.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  virtual Abilities Describe() const = 0;

  // Gives the program's outputs by name, and any other of its values that are at hand.
  virtual Tensors Run(const Program& program) = 0;
};

}  // namespace difftest::plugin
