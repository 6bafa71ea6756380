#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/judge/result.h"

// Pieces of the scripts that show a case.
namespace difftest::harness::python {

// As PyTorch and numpy have it.
std::string PythonName(DType dtype);

// The fewest digits that give the same value in that dtype. Python has no literal for the rest.
std::string Real(double x, DType dtype = DType::kF64);
std::string List(const std::vector<int64_t>& ints);

// `module` is "torch" or "np". Long runs of one value are written as products, since shrinking
// leaves many.
std::string Literal(const Tensor& x, std::string_view module);

std::string Comment(const std::string& text);

// A list `worst` of the index, that value and the bound of each.
std::string WorstElements(const OpResult& row, double WorstElement::* value);

// What the body needs for its NaNs and infinities.
std::string ImportsFor(const std::string& body);

}  // namespace difftest::harness::python
