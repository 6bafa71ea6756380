#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/case/case.h"

namespace difftest::fuzz {

class Builder;

// Draws valid operands for an op, and emits it.
using Generator = std::function<void(Builder&)>;

// What an op is in a graph, which decides what it tends to follow and to be followed by.
enum class Role : uint8_t {
  kOther,
  kProduct,
  kEpilogue,  // Engines fuse it into a product.
  kReduction,
  kView,  // Its result may share its operand's storage.
  kCopy,
  kQuantize,
  kDequantize,
  kAlone,   // It reads or gives no plain tensor, or needs its own opset, and is left out of graphs.
  kScalar,  // The same, and it gives no tensor at all.
};

inline bool StandsAlone(Role role) { return role == Role::kAlone || role == Role::kScalar; }

struct OpRow {
  std::string name;
  // The arguments' names, in order. `bias?` is at its default when it is None, and `stride=1` when
  // it is None or all 1.
  std::string signature;
  Generator generate;
  Role role = Role::kOther;
  int weight = 2;  // How often it is drawn.
  // If not, the strides of its result depend on the kernel that PyTorch picks. So does whether a
  // reshape of it is a view, and the op is left out of graphs that write.
  bool has_fixed_strides = true;
  int onnx_opset = 0;  // If the usual one has no such op. It then has to stand alone.
};

using OpTable = std::vector<OpRow>;

// Each of these is one file of fuzz/ops.
OpTable AtenImages();
OpTable AtenIndexing();
OpTable AtenLayers();
OpTable AtenMovement();
OpTable AtenPointwise();
OpTable AtenQuantization();
OpTable AtenRearranging();
OpTable AtenScalars();
OpTable AtenScaledProducts();
OpTable AtenSequences();
OpTable AtenStatistics();
OpTable GgmlLayers();
OpTable GgmlTensors();
OpTable MicrosoftAttention();
OpTable MicrosoftFusions();
OpTable MicrosoftQuantization();
OpTable MilLayers();
OpTable MilPointwise();
OpTable MilQuantization();
OpTable MilTensors();
OpTable OnnxLayers();
OpTable OnnxPointwise();
OpTable OnnxSignals();
OpTable OnnxTensors();

// The same row for the op that writes to its first operand: "aten.add_.Tensor".
OpRow InPlace(OpRow row);

// The same rows, none of which has fixed strides.
OpTable WithFreeStrides(OpTable rows);

OpTable WithPrefix(std::string_view prefix, OpTable rows);

// Every op that has a generator, by name.
const OpTable& AllOps();

// Null if the op has none.
const OpRow* FindOp(std::string_view name);

Role RoleOf(std::string_view op_name);

struct Parameter {
  std::string name;
  bool is_optional = false;
  std::optional<double> neutral = {};
};

// Empty if the op has no generator.
const std::vector<Parameter>& ParametersOf(std::string_view op_name);

// The names of the step's optional arguments that are not at their defaults.
std::vector<std::string> UnusualArguments(const Step& step);

}  // namespace difftest::fuzz
