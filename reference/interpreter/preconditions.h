#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <string_view>
#include <vector>

// What LibTorch's kernels take for granted, because PyTorch's Python side or a public op checks it
// first. A model can call them with anything, and they would then crash, hang, or give a result
// that a subject is blamed for not having.
namespace difftest::reference {

// Is given boxed arguments. Throws InputError, or UnsupportedError for what LibTorch gets wrong.
using Precondition = std::function<void(const std::vector<c10::IValue>&)>;

std::vector<Precondition> PreconditionsOf(const c10::FunctionSchema& schema);

// Throws InputError unless `holds`.
void Expect(bool holds, std::string_view what_is_wrong);

}  // namespace difftest::reference
