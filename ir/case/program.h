#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/case/case.h"
#include "ir/program.h"

// Between a Case and the Program that the two sides run.
namespace difftest {

struct Runnable {
  Program program;  // It has one function, and holds its weights.
  std::vector<Tensor> inputs;
  const Case* source;
};

// Its results have no declared shapes, so it serves a case that has just been edited. An op's line
// is the number of its step, from 1.
Runnable ToProgram(const Case& c);

// The text of an evaluated case in MLIR or MIL, with every type declared. Its arguments have the
// names and the order of ToProgram()'s.
std::string ToText(const Case& c);
// The same, but it returns just these.
std::string ToText(const Case& c, const Refs& results);

// The bytes of an .onnx file, for an evaluated case of ONNX's ops. Throws UnsupportedError if ONNX
// refuses it.
std::string ToOnnx(const Case& c);

// Of each variable. Those of arguments and of results are the same as in the text.
std::vector<std::string> NamesOf(const Case& c);

// Whether the step gives one of PyTorch's qint8 tensors or the like. It may be null.
bool GivesQuantized(const Case& c, const Step* step);

// Runs a program on a trusted implementation, and gives nothing if that refuses it. It is the
// fuzzer's only source of shapes and dtypes, so the generators hold no third copy of those rules.
using Runner = std::function<std::optional<std::vector<Tensor>>(const Runnable&)>;

// Gives each result that has no contents yet its dtype, shape and contents. False if it is refused.
bool Evaluate(Case& c, const Runner& run);

// After an edit, so that Evaluate() computes them all again.
void ForgetResults(Case& c);

// "fp16", "int8" and so on.
std::string MilName(DType dtype);

}  // namespace difftest
