#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reference/interpreter/preconditions.h"

namespace difftest::reference {

using Stack = std::vector<c10::IValue>;

// One of LibTorch's operators, called boxed by its schema. Tensor ops come from the dispatcher,
// and ops on numbers, lists and strings from TorchScript's registry, so none needs code here.
class Operator {
 public:
  using Kernel = std::function<void(Stack&)>;

  Operator(std::string name, const c10::FunctionSchema& schema, Kernel kernel);

  // By a Program's name for it. Null if there is none, or if it reaches outside the model.
  static const Operator* Find(std::string_view op_name);

  // LibTorch's own name, such as "aten.add.Tensor". For an in-place op, that of its plain form.
  const std::string& plain_name() const { return plain_name_; }
  const c10::FunctionSchema& schema() const { return *schema_; }
  // The arguments that it writes to.
  const std::vector<size_t>& written() const { return written_; }

  // Converts operands to the schema's types and appends the defaults. Throws InputError.
  void Box(Stack& stack) const;
  // Replaces boxed arguments with the results.
  void Call(Stack& stack) const;

 private:
  std::string plain_name_;
  const c10::FunctionSchema* schema_;
  Kernel kernel_;
  std::vector<Precondition> preconditions_;
  std::vector<size_t> written_;
  // In training, a normalization updates its statistics, though its schema does not say so.
  std::vector<size_t> statistics_;
  std::optional<size_t> training_;
};

// Calls `visit` for the value, or for all that its lists and tuples hold.
void ForEachLeaf(const c10::IValue& value, const std::function<void(const c10::IValue&)>& visit,
                 int depth = 0);
// The same for the tensors alone.
void ForEachTensor(const c10::IValue& value, const std::function<void(const at::Tensor&)>& visit);

}  // namespace difftest::reference
