#pragma once

#include "ir/case/case.h"

// The edits that shrinking and mutation share. They know no op, so an edited case may be invalid.
namespace difftest::fuzz {

// The indices from `first` up to, and without, `last`.
std::vector<size_t> StepsBetween(size_t first, size_t last);

// Somewhere that a case holds a size: an axis of a leaf, or a number among a step's arguments.
struct SizeSlot {
  int64_t size = 0;
  std::optional<Ref> leaf = {};
  size_t step = 0;
  size_t argument = 0;
  size_t position = 0;  // The axis, or the place in the list.
};

// Those above 1.
std::vector<SizeSlot> SizeSlots(const Case& c);

// A leaf keeps its first elements or its last, and repeats them if it grows. One that has no
// contents gets only the shape.
void Resize(Case& c, const SizeSlot& slot, int64_t size, bool keeps_last = false);

// Brings indices back inside a table that has shrunk.
void WrapIndices(Case& c);

// Gives every leaf and every dtype argument that is `from` the dtype `to`.
void Retype(Case& c, DType from, DType to);

// ONNX's "x_scale" is a "scale", and its "w_zero_point" a "zero_point".
std::string_view PlainName(std::string_view argument);

// Whether a step reads the leaf as an argument of one of these names.
bool IsReadAs(const Case& c, Ref leaf, std::initializer_list<std::string_view> names);

}  // namespace difftest::fuzz
