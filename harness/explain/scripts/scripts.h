#pragma once

#include <optional>
#include <string>

#include "harness/inputs/case_folder.h"
#include "harness/judge/result.h"
#include "ir/case/case.h"

namespace difftest::harness {

// A Python script that needs only PyTorch: it runs the case's ops on its data, and sets the worst
// elements beside the subject's. Ops that PyTorch lacks stand as the calls that the reference makes
// for them. `row` is the one that fails, unless the subject crashed. Nothing if the case cannot
// run, or is far too large to paste.
std::optional<std::string> ScriptOf(const Case& c, const std::optional<OpResult>& row,
                                    const std::string& shows);

// For a case of ONNX's ops: its .onnx file, and a script that runs that on ONNX Runtime's own API
// and fails if the result is wrong. It has the settings of `subject`, if that is ONNX Runtime.
// `row` is the one that fails, unless the subject crashed. There is no file if ONNX refuses the
// case, and no script if numpy cannot hold its inputs.
CaseFiles OnnxFilesOf(const Case& c, const std::optional<OpResult>& row, const std::string& shows,
                      const std::string& subject);

}  // namespace difftest::harness
