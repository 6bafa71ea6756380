#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>

#include "ir/program.h"
#include "reference/interpreter/operator.h"
#include "reference/interpreter/tensors.h"

// The tensors that an operator gave, and their keys.
namespace difftest::reference {

// Element `element` of an op's result `index`, which may be a list.
struct Result {
  at::Tensor tensor;
  size_t index;
  size_t element;
  bool is_view;
};

inline std::vector<at::Tensor> TensorsIn(const Stack& stack) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : stack)
    ForEachTensor(value, [&](const at::Tensor& x) { tensors.push_back(x); });
  return tensors;
}

inline bool Writes(const Operator* callee, const Stack& arguments) {
  return callee != nullptr && !callee->written().empty() &&
         arguments[callee->written()[0]].isTensor();
}

// As an expanded tensor does. It cannot be written to.
inline bool RepeatsElements(const at::Tensor& x) {
  return std::ranges::count(x.strides(), 0) > 0 && !x.is_contiguous();
}

inline void ForEachResult(const Operator* callee, const Stack& operands, const Stack& results,
                          const std::function<void(const Result&)>& visit) {
  const std::vector<at::Tensor> bases =
      Writes(callee, operands) ? std::vector<at::Tensor>() : TensorsIn(operands);
  for (size_t i = 0; i < results.size(); ++i) {
    size_t element = 0;
    ForEachTensor(results[i], [&](const at::Tensor& x) {
      // Such as the batch's statistics, which batch norm leaves empty in inference.
      if (i > 0 && x.numel() == 0) return;
      visit({AsReal(x), i, element++, std::ranges::any_of(bases, [&](const at::Tensor& base) {
               return base.is_alias_of(x);
             })});
    });
  }
}

// A list of tensors may be written as one result, or as one for each.
inline bool IsSpread(const Function& function, const Op& op, const Stack& results) {
  return results.size() == 1 && results[0].isList() && !op.results.empty() &&
         (op.results.size() > 1 || function.values[op.results[0]].type.is_tensor());
}

inline std::string KeyOf(KeyCounter& keys, const Function& function, const Op& op,
                         const Stack& results, const Result& result) {
  const bool is_spread = IsSpread(function, op, results);
  const size_t position = is_spread ? result.element : result.index;
  if (position >= op.results.size()) return "";
  const std::string key = keys.Next(function.values[op.results[position]]);
  return is_spread || results[result.index].isTensor() ? key
                                                       : key + "#" + std::to_string(result.element);
}

}  // namespace difftest::reference
