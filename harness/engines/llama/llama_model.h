#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "harness/engines/llama/adapter.h"
#include "harness/engines/llama/segment.h"
#include "ir/files/file.h"

namespace difftest::harness {

// A GGUF file that llama.cpp has loaded. Its calls throw as LlamaAdapter::Ask() does.
class LlamaModel {
 public:
  // How a batch's graph is to be seen.
  struct Viewing {
    // A letter for each node, or one for all: `-` passes it by, `s` shows it at the next stop, and
    // `S` stops to show it.
    std::string plan = "-";
    bool has_bytes = true;  // Of all that the segments read, and not only of the inputs.
    bool has_all_logits = false;
  };

  // Throws InputError.
  LlamaModel(const std::string& path, const LlamaOptions& options, int threads);

  // Whether it was quantized with an importance matrix.
  bool has_importances() const { return has_importances_; }
  std::vector<int64_t> Tokenize(const std::string& text);
  std::string TextOf(int64_t token);

  // Empties the cache, and makes room in it for so many tokens.
  void Start(size_t tokens, size_t batch);
  // Shows `visit` each segment, and gives the last token's logits.
  Tensor Decode(std::span<const int64_t> tokens, const Viewing& viewing,
                const std::function<void(Segment)>& visit);

 private:
  Segment ReadSegment() const;

  LlamaAdapter adapter_;
  LlamaOptions options_;
  int threads_;
  bool has_importances_ = false;
  std::vector<FileContents> files_;
};

}  // namespace difftest::harness
