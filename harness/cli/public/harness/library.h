#pragma once

#include <string>
#include <vector>

// The harness as a library. This header is all of its public interface.
namespace difftest::harness {

// docs/reference/json.md says what the fields mean.
struct ModelVerdict {
  struct Row {
    std::string function;
    std::string value;
    std::string op;
    int line = 0;
    std::string verdict;
    double ratio = 0;  // NaN if the op has none.
    std::string cause;
  };

  std::string verdict;
  std::vector<Row> ops;
  std::string json;  // All that `difftest run --json` prints.
};

// Takes what follows `difftest run`: {"model.mlir", "--subject", "onnxruntime"}. It runs in this
// process, so a subject's crash is the caller's, and it records nothing. One call at a time. Throws
// InputError and UnsupportedError, which are std::runtime_errors.
ModelVerdict JudgeModel(const std::vector<std::string>& arguments);

}  // namespace difftest::harness
