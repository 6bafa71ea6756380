#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/error.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace difftest {

// An index into Function::values.
using ValueId = size_t;

struct Value {
  std::string name;  // As in the source, without '%'.
  Type type;
  std::string key = {};  // The name, qualified by its function where it is ambiguous.
  bool repeats = false;  // One run can compute the key more than once.
};

// None, or a Python scalar or string.
using Constant = std::variant<std::monostate, bool, int64_t, double, std::string>;

// What an op does, whichever era's spelling it came in.
enum class OpKind : uint8_t {
  kOperator,   // A library op, by `name`: "aten.add.Tensor", "mil.conv".
  kConstant,   // Gives `constant`.
  kWeight,     // Gives Program::weights[target]: within a run, always the same tensor.
  kPack,       // Makes a list or a tuple of its operands.
  kUnpack,     // One result for each element of a list or a tuple.
  kAlias,      // The same object under another type.
  kCopy,       // A new tensor with the operand's present contents.
  kOverwrite,  // Writes operand 0 into operand 1, and so into every view of it.
  kLoad,       // Reads Program::slots[target].
  kStore,      // Sets Program::slots[target].
  kIf,         // Runs regions[0] if the operand holds, else regions[1].
  // (trip limit, go, carried...); the region maps (i, carried...) to (go, carried...). `i` is a
  // tensor if its type says so. For each further result of the region, the loop gives a list.
  kLoop,
  kCall,  // Calls Program::functions[target].
};

struct Block {
  std::vector<ValueId> arguments;
  std::vector<Op> ops;
  std::vector<ValueId> results;
};

struct Op {
  OpKind kind = OpKind::kOperator;
  std::string name;
  Location location;
  std::vector<ValueId> operands = {};
  std::vector<ValueId> results = {};
  Constant constant = {};
  size_t target = 0;
  std::vector<Block> regions = {};
  std::vector<std::string> operand_names = {};  // One for each operand, in formats that name them.
  std::string origin = {};  // The module path or the place in Python that the file gives for it.

  std::optional<size_t> FindOperand(std::string_view operand_name) const;
};

// Whether an operator of that name writes to its first operand, as "aten.add_.Tensor" does.
bool WritesInPlace(std::string_view op_name);

// The sizes that a model suggests for an argument with dynamic dimensions.
struct SuggestedShapes {
  Shape usual = {};
  Shape largest = {};  // Empty if it names no limit. A dimension without one is kDynamic.
};

// An open dimension of an argument, which is `factor · symbol + offset`.
struct SymbolicSize {
  ValueId argument = 0;
  size_t axis = 0;
  std::string symbol;
  int64_t factor = 1;
  int64_t offset = 0;
  int64_t least = 0;  // These two bound the symbol.
  int64_t most = kMaxSize;
};

struct Function {
  std::string name;
  Location location;
  bool is_entry = false;
  std::vector<Value> values = {};
  Block body = {};
  std::map<ValueId, SuggestedShapes> suggested_shapes = {};
  std::string opset = {};       // MIL's, such as "ios18".
  std::string attributes = {};  // MIL's, as written.
  std::vector<SymbolicSize> symbolic_sizes = {};
};

// Where Core ML keeps a constant: the record at `offset` of a file beside the model.
struct BlobReference {
  std::string path;
  uint64_t offset = 0;
  Location location;
};

// A tensor that belongs to the model.
struct Weight {
  std::vector<std::string> names;  // More than one if it is tied. Weights files use these.
  DType dtype = DType::kF32;
  Shape shape;
  Tensor data = {};        // Undefined if the source elides it or keeps it in another file.
  bool is_global = false;  // Declared outside any function.
  int bits = 0;            // Of a type narrower than a byte. `data` has a byte for each element.
  std::optional<BlobReference> blob = {};
  bool is_input = false;  // The model lists it among its inputs, so `data` is only a default.

  const std::string& name() const { return names.front(); }
};

// A variable of the model that its functions assign to.
struct Slot {
  std::string name;
  Type type;
};

// A model as it was written: its entry functions and all that they reach.
struct Program {
  std::string path;    // For messages.
  std::string sha256;  // Of the source text.
  std::vector<Function> functions = {};
  std::vector<Weight> weights = {};
  std::vector<Slot> slots = {};
  DType default_float = DType::kF32;  // As torch.set_default_dtype sets it.
  std::string header = {};            // MIL's version and attributes, as written.
  NamedTensors examples = {};         // The inputs that it was exported with, by argument.
  std::string text = {};              // If `path` is not what the lines count in.

  std::vector<const Function*> Entries() const;
  // The entry of that name, or the only one if `name` is empty. Throws InputError.
  const Function& Entry(std::string_view name = {}) const;
};

// What a run of a function gives.
struct Outputs {
  std::vector<Tensor> results;  // Lists and tuples are flattened; a number has rank 0.
  std::map<size_t, Tensor> mutated_inputs = {};  // The final contents of arguments it writes to.
};

// What an op takes or gives: a tensor if that is defined, else a list if there is one, else the
// constant.
struct Datum {
  Tensor tensor = {};
  bool is_complex = false;  // The tensor has a last axis for the real and the imaginary part.
  std::optional<std::vector<Datum>> list = {};
  Constant constant = {};
};

using OpVisitor = std::function<void(const Function&, const Op&)>;

// Visits every op of `function` in source order, those in regions too.
void ForEachOp(const Function& function, const OpVisitor& visit);

// The same, and then once for each function that it can call.
void ForEachReachableOp(const Program& program, const Function& entry, const OpVisitor& visit);

// Sets every value's `key` and `repeats`. A reader calls this last.
void AssignKeys(Program& program);

// Names the values of one run: `key`, or `key@k` for the k-th time, from 0, that it repeats.
class KeyCounter {
 public:
  std::string Next(const Value& value);

 private:
  std::unordered_map<std::string, int> runs_;
};

}  // namespace difftest
