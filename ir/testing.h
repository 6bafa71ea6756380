#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <filesystem>
#include <ostream>
#include <random>
#include <string>
#include <variant>
#include <vector>

#include "ir/format.h"
#include "ir/mlir/types.h"
#include "ir/read.h"

// Helpers for the tests of every folder.
namespace difftest {

inline void PrintTo(const Tensor& x, std::ostream* out) {
  *out << Describe(x);
  for (int64_t i = 0; i < std::min<int64_t>(x.size(), 24); ++i) *out << " " << x.At(i);
}

namespace test {

inline std::filesystem::path SourcePath(const std::string& relative) {
  return std::filesystem::path(DIFFTEST_SOURCE_DIR) / relative;
}

// Other people's files, which are not part of the project. They lie beside the checkout.
inline std::filesystem::path SharedPath(const std::string& relative) {
  return SourcePath("../shared") / relative;
}

#define SKIP_UNLESS_PRESENT(path) \
  if (!std::filesystem::exists(path)) GTEST_SKIP() << (path) << " is not on this machine"

// A folder that lives as long as the object.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(path_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / Format("difftest-{:x}", std::random_device()());
};

inline auto FailsWith(const std::string& part) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(part));
}

inline Tensor Floats(const Shape& shape, const std::vector<double>& values) {
  return Tensor::Of(DType::kF32, shape, values);
}

inline std::vector<double> ValuesOf(const Tensor& x) {
  std::vector<double> values(x.size());
  for (int64_t i = 0; i < x.size(); ++i) values[i] = x.At(i);
  return values;
}

// Uniform in [-1, 1]; or whole numbers in [-4, 4], whose sums are exact in any order.
inline Tensor Noise(const Shape& shape, unsigned seed, bool whole = false) {
  std::mt19937 random(seed);
  Tensor x(DType::kF32, shape);
  for (float& element : x.elements<float>()) {
    element =
        whole ? static_cast<float>(random() % 9) - 4 : static_cast<float>(random()) * 0x1p-31F - 1;
  }
  return x;
}

// Each element rounded to another dtype.
inline Tensor As(DType dtype, const Tensor& x) { return Tensor::Of(dtype, x.shape(), ValuesOf(x)); }

// Uniform over all that an 8-bit dtype holds.
inline Tensor Codes(DType dtype, const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  Tensor x(dtype, shape);
  for (uint8_t& element : x.elements<uint8_t>()) element = static_cast<uint8_t>(random());
  return x;
}

// A MIL program of one function, `main`. Its statements start on line 4.
inline std::string MilText(const std::string& arguments, const std::string& statements,
                           const std::string& results) {
  return Format("program(1.3)\n{{\nfunc main<ios18>({}) {{\n{}\n}} -> ({});\n}}\n", arguments,
                statements, results);
}

// A MIL value that lies in the blob.
inline std::string InBlob(const std::string& type, int offset) {
  return Format(
      R"({}(BLOBFILE(path = string("@model_path/weights/weight.bin"), offset = uint64({}))))", type,
      offset);
}

using Ints = std::vector<int64_t>;
inline constexpr std::monostate kNone;

// Writes a small program, in which every tensor is mutable and has no declared shape.
class Builder {
 public:
  struct Ref {
    std::string name;  // Without '%', so it is the value's key too.
    std::string type = "!torch.tensor";
  };
  using Operand = std::variant<Ref, std::monostate, bool, int, double, Ints>;

  Ref Input(const Tensor& value) {
    const Ref input = {Format("arg{}", inputs_.size())};
    arguments_ += Format("{}%{}: {}", inputs_.empty() ? "" : ", ", input.name, input.type);
    inputs_.push_back(value);
    return input;
  }

  Ref Weight(const Tensor& value) {
    const Ref weight =
        Define("!torch.vtensor",
               Format("torch.vtensor.literal(dense_resource<__elided__> : {}) : !torch.vtensor",
                      mlir::BuiltinTensorText(value.dtype(), value.shape())));
    weights_[weight.name] = value;
    return weight;
  }

  // An op by its name, which for ATen's is without "aten.".
  Ref operator()(const std::string& name, const std::vector<Operand>& operands) {
    const auto [names, types] = Lists(operands);
    return Define(
        "!torch.tensor",
        Format(R"(torch.operator "{}{}"({}) : ({}) -> !torch.tensor)",
               name.starts_with("quantized_decomposed.") ? "torch." : "aten.", name, names, types));
  }

  // An op of ATen that has two results.
  std::pair<Ref, Ref> Pair(const std::string& name, const std::vector<Operand>& operands) {
    const auto [names, types] = Lists(operands);
    const std::string key = std::to_string(count_++);
    body_ += Format(
        R"(  %{}:2 = torch.operator "aten.{}"({}) : ({}) -> (!torch.tensor, !torch.tensor){})", key,
        name, names, types, '\n');
    return {{key + "#0"}, {key + "#1"}};
  }

  std::string Text(const std::vector<Operand>& results) {
    const auto [names, types] = Lists(results);
    return Format("func.func @main({}) -> ({}) {{\n{}  return {} : {}\n}}\n", arguments_, types,
                  body_, names, types);
  }

  // With the weights in it.
  Program Return(const std::vector<Operand>& results) {
    Program program = ParseProgram(Text(results));
    for (difftest::Weight& weight : program.weights) weight.data = weights_.at(weight.name());
    return program;
  }

  const std::vector<Tensor>& inputs() const { return inputs_; }

 private:
  Ref Define(const std::string& type, const std::string& op) {
    const Ref result = {std::to_string(count_++), type};
    body_ += Format("  %{} = {}\n", result.name, op);
    return result;
  }

  Ref Emit(const Operand& operand) {
    if (const auto* ref = std::get_if<Ref>(&operand)) return *ref;
    if (const auto* flag = std::get_if<bool>(&operand))
      return Define("!torch.bool", Format("torch.constant.bool {}", *flag));
    if (const auto* whole = std::get_if<int>(&operand))
      return Define("!torch.int", Format("torch.constant.int {}", *whole));
    if (const auto* real = std::get_if<double>(&operand))
      return Define("!torch.float", Format("torch.constant.float {:#}", *real));
    const auto* ints = std::get_if<Ints>(&operand);
    if (ints == nullptr) return Define("!torch.none", "torch.constant.none");
    std::vector<Operand> items;
    for (const int64_t item : *ints) items.emplace_back(static_cast<int>(item));
    const auto [names, types] = Lists(items);
    return Define("!torch.list<int>",
                  Format("torch.prim.ListConstruct {} : ({}) -> !torch.list<int>", names, types));
  }

  std::pair<std::string, std::string> Lists(const std::vector<Operand>& operands) {
    std::string names;
    std::string types;
    for (const Operand& operand : operands) {
      const Ref ref = Emit(operand);
      names += (names.empty() ? "%" : ", %") + ref.name;
      types += (types.empty() ? "" : ", ") + ref.type;
    }
    return {names, types};
  }

  std::string arguments_;
  std::string body_;
  int count_ = 0;
  std::vector<Tensor> inputs_;
  NamedTensors weights_;
};

}  // namespace test
}  // namespace difftest
