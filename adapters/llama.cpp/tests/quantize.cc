// quantize FROM TO TYPE: llama.cpp's own quantizer, without all that its program is built with.

#include <string>
#include <vector>

#include "llama.h"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_model_quantize_params parameters = llama_model_quantize_default_params();
  parameters.ftype = static_cast<llama_ftype>(std::stoi(words.at(3)));
  return static_cast<int>(llama_model_quantize(words[1].c_str(), words[2].c_str(), &parameters));
}
