// Runs a model on difftest's engine, with 0.5 for every input and 1 for every open size.

#include <algorithm>
#include <iostream>

#include "ir/files/tensor_file.h"
#include "ir/read.h"
#include "subject/engine.h"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  if (words.size() < 2) throw difftest::InputError("usage: infer MODEL [WEIGHTS]");
  const difftest::Program program = difftest::ReadProgram(words[1]);
  std::vector<difftest::Tensor> inputs;
  for (const difftest::ValueId id : program.Entry().body.arguments) {
    const difftest::Type& type = program.Entry().values[id].type;
    if (!type.dtype || !type.shape) throw difftest::InputError("an argument's type is open");
    difftest::Shape shape = *type.shape;
    std::ranges::replace(shape, difftest::kDynamic, 1);
    inputs.push_back(difftest::Tensor::Full(*type.dtype, shape, 0.5));
  }

  difftest::subject::Engine engine(program, {.threads = 2});
  if (words.size() > 2) engine.BindWeights(difftest::ReadTensorFile(words[2]).tensors);
  for (const difftest::Tensor& result : engine.Run(inputs).results)
    std::cout << Describe(result) << ", starting with " << result.At(0) << "\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 2;
}
