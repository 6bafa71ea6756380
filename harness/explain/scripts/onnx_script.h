#pragma once

#include <optional>
#include <string>

#include "harness/inputs/case_folder.h"
#include "harness/judge/result.h"

namespace difftest::harness {

// For a case of ONNX's ops: its .onnx file, and a script that runs that on ONNX Runtime's own API
// and fails if the result is wrong. It has the settings of `subject`, if that is ONNX Runtime.
// `row` is the one that fails, unless the subject crashed. There is no file if ONNX refuses the
// case, and no script if numpy cannot hold its inputs.
CaseFiles OnnxFilesOf(const Case& c, const std::optional<OpResult>& row, const std::string& shows,
                      const std::string& subject);

}  // namespace difftest::harness
