// Runs a model on difftest's engine, with 0.5 for every input: infer MODEL [WEIGHTS]

#include <iostream>

#include "ir/files/tensor_file.h"
#include "ir/read.h"
#include "subject/engine.h"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const difftest::Program program = difftest::ReadProgram(words.at(1));
  std::vector<difftest::Tensor> inputs;
  for (const difftest::ValueId id : program.Entry().body.arguments) {
    const difftest::Type& type = program.Entry().values[id].type;
    if (!type.dtype || !type.shape) throw difftest::InputError("an argument's type is open");
    inputs.push_back(difftest::Tensor::Full(*type.dtype, *type.shape, 0.5));
  }

  difftest::subject::Engine engine(program, {.threads = 2});
  if (words.size() > 2) engine.BindWeights(difftest::ReadTensorFile(words[2]).tensors);
  for (const difftest::Tensor& result : engine.Run(inputs).results)
    std::cout << Describe(result) << ", starting with " << result.At(0) << "\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 2;
}
