#include "harness/engines/live.h"

#include <algorithm>

#include "harness/base/text.h"
#include "harness/engines/exec/python.h"
#include "harness/engines/faults/fault_subject.h"
#include "harness/engines/llama/adapter.h"
#include "harness/engines/llama/llama_subject.h"
#include "harness/engines/onnxruntime/runtime.h"

namespace difftest::harness {
namespace {

// "exec" and "./engine", for "exec:./engine".
std::pair<std::string, std::string> Parts(std::string_view name) {
  const size_t colon = std::min(name.find(':'), name.size());
  return {std::string(name.substr(0, colon)),
          std::string(name.substr(std::min(colon + 1, name.size())))};
}

}  // namespace

void CheckLiveName(std::string_view name) {
  const auto [kind, rest] = Parts(name);
  if (name == "engine" || kind == "onnxruntime" || IsLlama(name) ||
      !AdapterCommand(kind, "").empty())
    return;
  if ((kind == "fault" || kind == "exec") && !rest.empty()) return;
  if (kind == "dump" && !rest.empty()) {
    throw InputError(Format("'{}' cannot run new cases: a dump holds one run of one model", name));
  }
  throw InputError(Format(
      "there is no subject '{}'; choose engine, onnxruntime, openvino, torch, inductor, iree, "
      "llama.cpp, exec:COMMAND, dump:FILE or fault:NAME{}",
      name,
      Suggestion(name,
                 {"engine", "onnxruntime", "openvino", "torch", "inductor", "iree", "llama.cpp"})));
}

std::unique_ptr<Subject> MakeLiveSubject(const std::string& name, const SubjectSettings& settings,
                                         std::optional<double> timeout) {
  CheckLiveName(name);
  const auto [kind, rest] = Parts(name);
  if (IsOurs(name)) {
    if (settings.opset > 0)
      throw InputError(Format("--opset is for an engine that reads ONNX, not for {}", name));
    const subject::Options options = {.threads = settings.threads,
                                      .disabled_passes = settings.disabled_passes,
                                      .simd = settings.simd};
    subject::Validate(options);
    if (kind == "engine") return std::make_unique<EngineSubject>(options, settings.repeat);
    return std::make_unique<FaultSubject>(faults::Find(rest), options, settings.repeat);
  }
  if (!settings.simd.empty())
    throw InputError(Format("--simd is for our engine, not for {}", name));
  if (kind == "onnxruntime") {
#ifdef DIFFTEST_ONNXRUNTIME
    return MakeOnnxRuntimeSubject(rest, settings);
#else
    throw InputError("this difftest was built without ONNX Runtime; see docs/how-to/build.md");
#endif
  }
  if (!settings.disabled_passes.empty())
    throw InputError(Format("--disable-pass is for our engine and onnxruntime, not for {}", name));
  if (IsLlama(name)) {
    if (settings.opset > 0)
      throw InputError(Format("--opset is for an engine that reads ONNX, not for {}", name));
    return MakeLlamaSubject(name, settings);
  }
  return MakeExecSubject(name, kind == "exec" ? rest : AdapterCommand(kind, rest), settings,
                         timeout);
}

}  // namespace difftest::harness
