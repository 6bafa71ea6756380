// quantize FROM TO TYPE [TENSOR COLUMNS]: llama.cpp's own quantizer, without all that its program
// is built with. A tensor that is named gets made-up importances, in which a few columns stand out.

#include <array>
#include <string>
#include <vector>

#include "llama.h"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_model_quantize_params parameters = llama_model_quantize_default_params();
  parameters.ftype = static_cast<llama_ftype>(std::stoi(words.at(3)));

  std::vector<float> importances(words.size() > 4 ? std::stoi(words.at(5)) : 0, 1);
  for (size_t i = 0; i < importances.size(); i += 37) importances[i] = 1000;
  const std::array<llama_model_imatrix_data, 2> matrix = {
      {{words.size() > 4 ? words[4].c_str() : nullptr, importances.data(), importances.size()},
       {}}};
  const std::array<llama_model_kv_override, 2> keys = {
      {{LLAMA_KV_OVERRIDE_TYPE_INT, "quantize.imatrix.entries_count", {1}}, {}}};
  if (words.size() > 4) {
    parameters.imatrix = matrix.data();
    parameters.kv_overrides = keys.data();
  }
  return static_cast<int>(llama_model_quantize(words[1].c_str(), words[2].c_str(), &parameters));
}
