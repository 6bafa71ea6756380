#include "fuzz/edit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "fuzz/data.h"
#include "ir/case/program.h"
#include "ir/onnx/types.h"

namespace difftest::fuzz {
namespace {

bool HoldsSizes(std::string_view argument) {
  constexpr auto kNames = std::to_array<std::string_view>({"K",
                                                           "end",
                                                           "ends",
                                                           "group",
                                                           "group_size",
                                                           "groups",
                                                           "hidden_size",
                                                           "k",
                                                           "kernel_shape",
                                                           "kernel_size",
                                                           "kernel_sizes",
                                                           "normalized_shape",
                                                           "output_size",
                                                           "repeats",
                                                           "reps",
                                                           "shape",
                                                           "size",
                                                           "sizes",
                                                           "split",
                                                           "split_sizes"});
  return std::ranges::count(kNames, argument) > 0;
}

}  // namespace

std::vector<size_t> StepsBetween(size_t first, size_t last) {
  std::vector<size_t> steps(last - first);
  std::iota(steps.begin(), steps.end(), first);
  return steps;
}

std::vector<SizeSlot> SizeSlots(const Case& c) {
  std::vector<SizeSlot> slots;
  for (size_t i = 0; i < c.variables.size(); ++i) {
    const Variable& x = c.variables[i];
    for (size_t axis = 0; x.is_leaf() && axis < x.shape.size(); ++axis)
      slots.push_back({.size = x.shape[axis], .leaf = Ref{i}, .position = axis});
  }
  for (size_t step = 0; step < c.steps.size(); ++step) {
    for (size_t i = 0; i < c.steps[step].arguments.size(); ++i) {
      const auto& [name, value] = c.steps[step].arguments[i];
      if (!HoldsSizes(name)) continue;
      if (const auto* size = std::get_if<int64_t>(&value)) slots.push_back({*size, {}, step, i});
      const auto* sizes = std::get_if<Ints>(&value);
      for (size_t k = 0; sizes != nullptr && k < sizes->size(); ++k)
        slots.push_back({(*sizes)[k], {}, step, i, k});
    }
  }
  std::erase_if(slots, [](const SizeSlot& slot) { return slot.size <= 1 || slot.size > kMaxSize; });
  return slots;
}

void Resize(Case& c, const SizeSlot& slot, int64_t size, bool keeps_last) {
  if (slot.leaf) {
    Variable& x = c[*slot.leaf];
    if (x.contents.defined())
      x.contents = Resized(x.contents, slot.position, keeps_last ? slot.size - size : 0, size);
    x.shape[slot.position] = size;
    return;
  }
  Operand& value = c.steps[slot.step].arguments[slot.argument].value;
  auto* sizes = std::get_if<Ints>(&value);
  (sizes != nullptr ? (*sizes)[slot.position] : std::get<int64_t>(value)) = size;
}

void WrapIndices(Case& c) {
  for (const Step& step : c.steps) {
    const bool is_aten = step.Find<Ref>("index") != nullptr;
    const Ref* indices = step.Find<Ref>(is_aten ? "index" : "indices");
    if (indices == nullptr || !c[*indices].is_leaf() || *indices == step.Reads()[0]) continue;
    const Shape table = c[step.Reads()[0]].shape;
    const auto* given = step.Find<int64_t>(is_aten ? "dim" : "axis");
    const int64_t rank = std::ssize(table);
    if (rank == 0) continue;
    const int64_t size = table[given == nullptr ? 0 : (*given % rank + rank) % rank];
    Tensor& contents = c[*indices].contents;
    contents = contents.Clone();
    for (int64_t i = 0; size > 0 && i < contents.size(); ++i) {
      if (contents.At(i) != -static_cast<double>(size))
        contents.Set(i, std::fmod(contents.At(i), size));
    }
  }
}

void Retype(Case& c, DType from, DType to) {
  for (size_t i = 0; i < c.variables.size(); ++i) {
    Variable& x = c.variables[i];
    if (!x.is_leaf() || x.dtype != from) continue;
    // PyTorch's scales are f32 whatever they scale, and indices stay integers.
    if (IsReadAs(c, {i}, {"index", "indices"}) ||
        (IsFloat(to) != IsFloat(from) && (c.is_onnx() || IsReadAs(c, {i}, {"zero_point"}))) ||
        (!c.is_mil() && !c.is_onnx() && IsReadAs(c, {i}, {"scale"})))
      continue;
    x.dtype = to;
    if (x.contents.defined()) x.contents = Converted(x.contents, to);
  }
  for (Step& step : c.steps) {
    for (auto& [name, value] : step.arguments) {
      if ((!name.ends_with("dtype") && name != "to") || IsFloat(from) != IsFloat(to)) continue;
      const auto code = [&](DType dtype) {
        return c.is_onnx() ? onnx::CodeOf(dtype) : ScalarTypeCode(dtype);
      };
      if (value == Operand(code(from))) value = code(to);
      if (value == Operand(MilName(from))) value = MilName(to);
    }
  }
}

std::string_view PlainName(std::string_view argument) {
  const bool has_owner = argument.size() > 2 && argument[1] == '_';
  return has_owner && (argument.ends_with("scale") || argument.ends_with("zero_point"))
             ? argument.substr(2)
             : argument;
}

bool IsReadAs(const Case& c, Ref leaf, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(c.steps, [&](const Step& step) {
    return std::ranges::any_of(step.arguments, [&](const Argument& argument) {
      return argument.value == Operand(leaf) &&
             std::ranges::count(names, PlainName(argument.name)) > 0;
    });
  });
}

}  // namespace difftest::fuzz
