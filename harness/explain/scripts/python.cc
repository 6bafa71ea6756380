#include "harness/explain/scripts/python.h"

#include <array>
#include <cmath>

#include "harness/base/text.h"
#include "ir/format.h"
#include "ir/torch_dtypes.h"

namespace difftest::harness::python {
namespace {

std::string Element(const Tensor& x, int64_t i) {
  if (x.dtype() == DType::kBool) return x.At(i) != 0 ? "True" : "False";
  if (x.dtype() == DType::kI64) return std::to_string(x.data<int64_t>()[i]);
  return IsFloat(x.dtype()) ? Real(x.At(i), x.dtype()) : Format("{:.0f}", x.At(i));
}

}  // namespace

std::string PythonName(DType dtype) {
  return std::string(kTorchDTypeNames.at(static_cast<size_t>(dtype)));
}

std::string Real(double x, DType dtype) {
  if (std::isnan(x)) return "nan";
  const std::string digits =
      dtype == DType::kF64 ? Format("{}", x) : Format("{}", static_cast<float>(x));
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

std::string List(const std::vector<int64_t>& ints) {
  std::vector<std::string> items;
  for (const int64_t item : ints) items.push_back(std::to_string(item));
  return Format("[{}]", Join(items));
}

std::string Literal(const Tensor& x, std::string_view module) {
  constexpr int64_t kLongRun = 16;
  constexpr size_t kWidth = 80;
  std::vector<std::string> items;
  for (int64_t i = 0, end = 0; i < x.size(); i = end) {
    const std::string element = Element(x, i);
    while (end < x.size() && Element(x, end) == element) ++end;
    if (end - i >= kLongRun) {
      items.push_back(Format("*[{}] * {}", element, end - i));
    } else {
      items.insert(items.end(), end - i, element);
    }
  }
  std::vector<std::string> lines(1);
  for (const std::string& item : items) {
    if (lines.back().size() + item.size() > kWidth) lines.emplace_back();
    lines.back() += (lines.back().empty() ? "" : " ") + item + ",";
  }
  const std::string body =
      lines.size() == 1 ? Join(items) : "\n    " + Join(lines, "\n    ") + "\n";
  return Format("{0}.{1}([{2}], dtype={0}.{3}){4}", module, module == "np" ? "array" : "tensor",
                body, PythonName(x.dtype()),
                x.shape().size() == 1 ? "" : Format(".reshape({})", List(x.shape())));
}

std::string Comment(const std::string& text) {
  std::string comment;
  for (const std::string& clause : Split(Join(Split(Printable(text), '\n'), ";"), ';'))
    comment += "# " + clause.substr(clause.starts_with(' ') ? 1 : 0) + "\n";
  return comment;
}

std::string WorstElements(const OpResult& row, double WorstElement::* value) {
  std::vector<WorstElement> worst;
  if (row.worst) worst = {*row.worst};
  if (row.detail && row.detail->picture) worst = row.detail->picture->worst;
  std::string text = "worst = [\n";
  for (const WorstElement& x : worst)
    text += Format("    ({}, {}, {:.3g}),\n", List(x.index), Real(x.*value), x.bound);
  return text + "]\n";
}

std::string ImportsFor(const std::string& body) {
  const bool has_specials =
      body.find("nan") != std::string::npos || body.find("inf") != std::string::npos;
  return has_specials ? "from math import inf, nan\n\n" : "";
}

}  // namespace difftest::harness::python
